AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Inlet keeps an application's records in sync with outside systems.

Parameters:
  ApplicationTables:
    Type: CommaDelimitedList
    Default: ""
    Description: ARNs of the application's own DynamoDB tables that packages name, and of their indexes (ARN/index/*).
  SourceBuckets:
    Type: CommaDelimitedList
    Default: ""
    Description: ARNs of the S3 buckets that packages read files from.
  KmsKeys:
    Type: CommaDelimitedList
    Default: ""
    Description: ARNs of your own KMS keys that encrypt those tables and buckets, or the stack's secrets.
  SubnetIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Subnets for the functions, where a target or source is in a VPC. They need a NAT gateway.
  SecurityGroupIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Security groups for the functions in those subnets.
  AlarmTopic:
    Type: String
    Default: ""
    Description: ARN of an SNS topic that alarms notify.
  PublicUrl:
    Type: String
    Default: ""
    Description: Where people reach the HTTP API, if it has a domain of your own. Links in alerts and for logins begin with it.
  FetchConcurrency:
    Type: String
    Default: "3"
    AllowedValues: ["2", "3", "4", "8", "16", "32", "64", "128"]
    Description: Fetch steps at once, over all connectors.
  WriteConcurrency:
    Type: String
    Default: "3"
    AllowedValues: ["2", "3", "4", "8", "16", "32", "64", "128"]
    Description: Write steps at once, over all connectors. The defaults fit a new account's quota of 10 executions.
  StepSeconds:
    Type: String
    Default: "300"
    AllowedValues: ["30", "120", "300", "900"]
    Description: The timeout of fetch and write. A step saves its position and queues its successor before then.
  StepMemory:
    Type: Number
    Default: 256
    MinValue: 256
    MaxValue: 10240
    Description: Megabytes for fetch and write. Lambda gives processor time in proportion.
  Budgets:
    Type: String
    Default: ""
    Description: Overrides of the engine's budgets, such as "pagesPerStep:50 batchKeys:500".
  LogLevel:
    Type: String
    Default: info
    AllowedValues: [error, warn, info, debug]
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 7, 14, 30, 60, 90, 180, 365, 731]
  Paused:
    Type: String
    Default: "false"
    AllowedValues: ["false", "true"]
    Description: Stops every function, for `inlet restore`.
  Emulated:
    Type: String
    Default: "false"
    AllowedValues: ["false", "true"]
    Description: For an emulator only. Allows plain HTTP to the bucket, and a few calls that MiniStack checks unlike AWS.

Mappings:
  # Lambda asks for six times the function's timeout.
  Steps:
    "30": { Visibility: 180 }
    "120": { Visibility: 720 }
    "300": { Visibility: 1800 }
    "900": { Visibility: 5400 }
  # A parameter resolves to text, which MiniStack can't use as a limit.
  Concurrency:
    "2": { Limit: 2 }
    "3": { Limit: 3 }
    "4": { Limit: 4 }
    "8": { Limit: 8 }
    "16": { Limit: 16 }
    "32": { Limit: 32 }
    "64": { Limit: 64 }
    "128": { Limit: 128 }

Conditions:
  HasApplicationTables: !Not [!Equals [!Join ["", !Ref ApplicationTables], ""]]
  HasSourceBuckets: !Not [!Equals [!Join ["", !Ref SourceBuckets], ""]]
  HasKmsKeys: !Not [!Equals [!Join ["", !Ref KmsKeys], ""]]
  IsPaused: !Equals [!Ref Paused, "true"]
  IsEmulated: !Equals [!Ref Emulated, "true"]
  IsOnAws: !Not [!Condition IsEmulated]
  HasAlarmTopic: !Not [!Equals [!Ref AlarmTopic, ""]]
  HasPublicUrl: !Not [!Equals [!Ref PublicUrl, ""]]
  InVpc: !Not [!Equals [!Join ["", !Ref SubnetIds], ""]]

Globals:
  Function:
    CodeUri: ../functions
    Runtime: provided.al2023
    Architectures: [x86_64]
    MemorySize: 256
    ReservedConcurrentExecutions: !If [IsPaused, 0, !Ref AWS::NoValue]
    LoggingConfig:
      LogGroup: !Ref Logs
    Environment:
      Variables:
        # Once a chunk's buffer is freed, glibc would otherwise raise this limit, and keep the later ones' memory.
        MALLOC_MMAP_THRESHOLD_: "1048576"
        INLET_STACK_NAME: !Ref AWS::StackName
        INLET_STATE_TABLE: !Ref StateTable
        INLET_LEDGER_TABLE: !Ref LedgerTable
        INLET_BUCKET: !Ref Bucket
        INLET_FETCH_QUEUE_URL: !Ref FetchQueue
        INLET_WRITE_QUEUE_URL: !Ref WriteQueue
        INLET_KEY_SECRET: !Ref KeySecret
        INLET_STEP_SECONDS: !Ref StepSeconds
        INLET_WRITE_CONCURRENCY: !Ref WriteConcurrency
        INLET_BUDGETS: !Ref Budgets
        INLET_LOG_LEVEL: !Ref LogLevel
        # `sam local invoke` passes on only the variables that are declared here.
        INLET_EMULATOR_URL: ""

Resources:
  # Functions

  SchedulerFunction:
    Type: AWS::Serverless::Function
    Metadata: { BuildMethod: makefile }
    Properties:
      Description: Starts due importers, revives stalled runs, and fails the runs of dead letters.
      Handler: scheduler
      VpcConfig: !If [InVpc, { SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds }, !Ref AWS::NoValue]
      Environment: { Variables: { INLET_PUBLIC_URL: !If [HasPublicUrl, !Ref PublicUrl, !GetAtt HttpApi.ApiEndpoint] } }
      Timeout: 50
      Policies:
        - !Ref RunsPolicy
        # It protects these from deletion once they hold a package. Before that, a failed deployment can remove them.
        - Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: [dynamodb:DescribeTable, dynamodb:UpdateTable]
              Resource: [!GetAtt StateTable.Arn, !GetAtt LedgerTable.Arn]
      Events:
        EachMinute:
          Type: ScheduleV2
          Properties:
            ScheduleExpression: rate(1 minute)
            # SAM would give the schedules of all stacks the same name.
            OmitName: true
            State: !If [IsPaused, DISABLED, ENABLED]
            # The next minute does what this one missed.
            RetryPolicy: { MaximumRetryAttempts: 0 }
        DeadLetters:
          Type: SQS
          Properties:
            Queue: !GetAtt DeadLetterQueue.Arn
            Enabled: !If [IsPaused, false, true]
            BatchSize: 5
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: 2 }

  # A bucket sends these once its EventBridge notifications are turned on.
  NewFileRule:
    Type: AWS::Events::Rule
    Condition: HasSourceBuckets
    Properties:
      Description: Starts the importers that read a new object.
      EventPattern:
        source: [aws.s3]
        detail-type: [Object Created]
        resources: !Ref SourceBuckets
      Targets: [{ Id: scheduler, Arn: !GetAtt SchedulerFunction.Arn }]

  NewFilePermission:
    Type: AWS::Lambda::Permission
    Condition: HasSourceBuckets
    Properties:
      FunctionName: !Ref SchedulerFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt NewFileRule.Arn

  FetchFunction:
    Type: AWS::Serverless::Function
    Metadata: { BuildMethod: makefile }
    Properties:
      Description: Reads pages from a source and stages their rows.
      Handler: fetch
      VpcConfig: !If [InVpc, { SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds }, !Ref AWS::NoValue]
      Environment: { Variables: { INLET_PUBLIC_URL: !If [HasPublicUrl, !Ref PublicUrl, !GetAtt HttpApi.ApiEndpoint] } }
      Timeout: !Ref StepSeconds
      MemorySize: !Ref StepMemory
      # A large file or answer is downloaded before it is read.
      EphemeralStorage: { Size: 4608 }
      # A step queues its successor. The engine has a hop limit of its own.
      RecursiveLoop: Allow
      Policies: [!Ref RunsPolicy, !Ref RecordsPolicy]
      Events:
        Steps:
          Type: SQS
          Properties:
            Queue: !GetAtt FetchQueue.Arn
            Enabled: !If [IsPaused, false, true]
            # One step may use all of an invocation's time.
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: !FindInMap [Concurrency, !Ref FetchConcurrency, Limit] }

  WriteFunction:
    Type: AWS::Serverless::Function
    Metadata: { BuildMethod: makefile }
    Properties:
      Description: Merges one key range of staged rows into the target.
      Handler: write
      VpcConfig: !If [InVpc, { SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds }, !Ref AWS::NoValue]
      Environment: { Variables: { INLET_PUBLIC_URL: !If [HasPublicUrl, !Ref PublicUrl, !GetAtt HttpApi.ApiEndpoint] } }
      Timeout: !Ref StepSeconds
      MemorySize: !Ref StepMemory
      RecursiveLoop: Allow
      Policies: [!Ref RunsPolicy, !Ref RecordsPolicy]
      Events:
        Steps:
          Type: SQS
          Properties:
            Queue: !GetAtt WriteQueue.Arn
            Enabled: !If [IsPaused, false, true]
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: !FindInMap [Concurrency, !Ref WriteConcurrency, Limit] }

  WebhookFunction:
    Type: AWS::Serverless::Function
    Metadata: { BuildMethod: makefile }
    Properties:
      Description: Asks for a run when a signed call arrives.
      # Never in the VPC, where an idle function loses its interface and fails its next call.
      Handler: webhook
      Timeout: 25
      Policies: [!Ref RunsPolicy]

  ApiFunction:
    Type: AWS::Serverless::Function
    Metadata: { BuildMethod: makefile }
    Properties:
      Description: Serves the admin API and the console.
      Handler: api
      VpcConfig: !If [InVpc, { SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds }, !Ref AWS::NoValue]
      Timeout: 29
      # Someone is waiting for each answer, and processor time comes with memory.
      MemorySize: 1024
      Environment:
        Variables:
          INLET_API_TOKEN_SECRET: !Ref ApiToken
          INLET_PUBLIC_URL: !If [HasPublicUrl, !Ref PublicUrl, !GetAtt HttpApi.ApiEndpoint]
      Policies:
        - !Ref RunsPolicy
        - !Ref RecordsPolicy
        - Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: secretsmanager:GetSecretValue
              Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${AWS::StackName}.api-token*

  # No stack's name has a dot, so this lies outside the prefix that packages and the other functions can read.
  ApiToken:
    Type: AWS::SecretsManager::Secret
    Properties:
      Name: !Sub ${AWS::StackName}.api-token
      Description: The token of Inlet's admin API and console.
      GenerateSecretString: { PasswordLength: 40, ExcludePunctuation: true }

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  # HTTP

  HttpApi:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Ref AWS::StackName
      ProtocolType: HTTP

  HttpStage:
    Type: AWS::ApiGatewayV2::Stage
    DependsOn: AssetsRoute
    Properties:
      ApiId: !Ref HttpApi
      StageName: $default
      AutoDeploy: true
      # Anyone can call these, so the limits bound what strangers can make them cost. Each applies per route.
      DefaultRouteSettings: { ThrottlingRateLimit: 10, ThrottlingBurstLimit: 100 }
      # The console's files are large, and a browser fetches each once.
      RouteSettings:
        GET /assets/{file}: { ThrottlingRateLimit: 0.2, ThrottlingBurstLimit: 100 }

  WebhookIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref HttpApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt WebhookFunction.Arn
      PayloadFormatVersion: "2.0"

  WebhookRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref HttpApi
      RouteKey: POST /hooks/{package}/{importer}
      Target: !Sub integrations/${WebhookIntegration}

  ConnectionWebhookRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref HttpApi
      RouteKey: POST /hooks/{package}/{importer}/{connection}
      Target: !Sub integrations/${WebhookIntegration}

  WebhookPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref WebhookFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${HttpApi}/*

  ApiIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref HttpApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt ApiFunction.Arn
      PayloadFormatVersion: "2.0"

  ApiRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref HttpApi
      RouteKey: $default
      Target: !Sub integrations/${ApiIntegration}

  AssetsRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref HttpApi
      RouteKey: GET /assets/{file}
      Target: !Sub integrations/${ApiIntegration}

  ApiPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref ApiFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${HttpApi}/*

  # Queues

  FetchQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      VisibilityTimeout: !FindInMap [Steps, !Ref StepSeconds, Visibility]
      RedrivePolicy: { deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn, maxReceiveCount: 5 }

  WriteQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      VisibilityTimeout: !FindInMap [Steps, !Ref StepSeconds, Visibility]
      RedrivePolicy: { deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn, maxReceiveCount: 5 }

  DeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      VisibilityTimeout: 300
      MessageRetentionPeriod: 1209600
      RedrivePolicy: { deadLetterTargetArn: !GetAtt ParkedQueue.Arn, maxReceiveCount: 5 }

  # Dead letters that couldn't even fail their run wait here for a person.
  ParkedQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  # Data, which outlives the stack

  # Its generated name lies outside the prefix that packages can read.
  KeySecret:
    Type: AWS::SecretsManager::Secret
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Description: The key under which Inlet encrypts the credentials in its state.
      GenerateSecretString: { PasswordLength: 48, ExcludePunctuation: true, ExcludeCharacters: "," }

  StateTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: folder, AttributeType: S }
        - { AttributeName: name, AttributeType: S }
      KeySchema:
        - { AttributeName: folder, KeyType: HASH }
        - { AttributeName: name, KeyType: RANGE }
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true }
      SSESpecification: { SSEEnabled: true }

  LedgerTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: part, AttributeType: S }
        - { AttributeName: hash, AttributeType: B }
      KeySchema:
        - { AttributeName: part, KeyType: HASH }
        - { AttributeName: hash, KeyType: RANGE }
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true }
      SSESpecification: { SSEEnabled: true }

  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: { SSEAlgorithm: AES256 }
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      VersioningConfiguration: { Status: Enabled }
      # The engine clears chunks and journals itself, and sooner. Earlier versions of all but chunks are kept for as long
      # as the tables can be restored.
      LifecycleConfiguration:
        Rules:
          - Id: chunks
            Prefix: chunks/
            Status: Enabled
            ExpirationInDays: 45
            NoncurrentVersionExpiration: { NoncurrentDays: 1 }
          - Id: journals
            Prefix: journals/
            Status: Enabled
            ExpirationInDays: 75
            NoncurrentVersionExpiration: { NoncurrentDays: 35 }
          - Id: uploads
            Prefix: uploads/
            Status: Enabled
            ExpiredObjectDeleteMarker: true
            NoncurrentVersionExpiration: { NoncurrentDays: 35 }
          - Id: values
            Prefix: values/
            Status: Enabled
            ExpiredObjectDeleteMarker: true
            NoncurrentVersionExpiration: { NoncurrentDays: 35 }

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Condition: IsOnAws
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: OnlyOverTls
            Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition: { Bool: { aws:SecureTransport: "false" } }

  # Permissions

  RunsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Starting and ending runs. It gives no access to rows or records.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem]
            Resource: !GetAtt StateTable.Arn
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
            Resource: !Sub ${Bucket.Arn}/values/state/*
          - Effect: Allow
            Action: s3:DeleteObject
            Resource: [!Sub "${Bucket.Arn}/chunks/*", !Sub "${Bucket.Arn}/journals/*"]
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !GetAtt Bucket.Arn
          - Effect: Allow
            # MiniStack checks a batch under a name that AWS doesn't have.
            Action: !If [IsEmulated, sqs:SendMessage*, sqs:SendMessage]
            Resource: [!GetAtt FetchQueue.Arn, !GetAtt WriteQueue.Arn]
          - Effect: Allow
            Action: sqs:GetQueueAttributes
            Resource: [!GetAtt FetchQueue.Arn, !GetAtt WriteQueue.Arn]
          - !If
            - HasKmsKeys
            - Effect: Allow
              Action: kms:Decrypt
              Resource: !Ref KmsKeys
              Condition:
                StringLike:
                  kms:ViaService: [dynamodb.*.amazonaws.com, s3.*.amazonaws.com, secretsmanager.*.amazonaws.com]
            - !Ref AWS::NoValue
          - Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${AWS::StackName}/*
          - Effect: Allow
            Action: secretsmanager:GetSecretValue
            # The emulator gives a secret's name where AWS gives its ARN.
            Resource: !If
              - IsEmulated
              - !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${KeySecret}*
              - !Ref KeySecret
          # Format 1 kept rotated tokens here. Each is deleted once it has moved into the state.
          - Effect: Allow
            Action: secretsmanager:DeleteSecret
            Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${AWS::StackName}/kept/*
          - Effect: Allow
            Action: events:PutEvents
            Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
          # SAM grants each role the rights to join a VPC, asked for or not. They are for Lambda, not for the code.
          - Effect: Deny
            Action: ec2:*
            Resource: "*"
            Condition: { "Null": { lambda:SourceFunctionArn: "false" } }

  RecordsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Staged rows, journals, the ledger and the target's records.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query, dynamodb:BatchWriteItem]
            Resource: !GetAtt LedgerTable.Arn
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
            Resource:
              - !Sub ${Bucket.Arn}/chunks/*
              - !Sub ${Bucket.Arn}/journals/*
              - !Sub ${Bucket.Arn}/uploads/*
              - !Sub ${Bucket.Arn}/values/ledger/*
          - Sid: OwnTables
            Effect: Allow
            Action:
              - dynamodb:CreateTable
              - dynamodb:UpdateTable
              - dynamodb:TagResource
              - dynamodb:ListTagsOfResource
              - dynamodb:UpdateContinuousBackups
              - dynamodb:DescribeTable
              - dynamodb:GetItem
              - dynamodb:BatchGetItem
              - dynamodb:Query
              - dynamodb:Scan
              - dynamodb:PutItem
              - dynamodb:UpdateItem
              - dynamodb:DeleteItem
            # Package, then entity.
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${AWS::StackName}-*-*
          # The generated names of these two match that pattern as well. People who hold this policy aren't denied,
          # since an upgrade of the stack may change the tables in their name.
          - Effect: Deny
            Action: [dynamodb:UpdateTable, dynamodb:UpdateContinuousBackups, dynamodb:TagResource]
            Resource: [!GetAtt StateTable.Arn, !GetAtt LedgerTable.Arn]
            Condition: { "Null": { lambda:SourceFunctionArn: "false" } }
          # MiniStack doesn't see which table this call is about.
          - !If [IsEmulated, { Effect: Allow, Action: dynamodb:ListTagsOfResource, Resource: "*" }, !Ref AWS::NoValue]
          - !If
            - HasApplicationTables
            - Sid: ApplicationTables
              Effect: Allow
              Action:
                - dynamodb:DescribeTable
                - dynamodb:GetItem
                - dynamodb:BatchGetItem
                - dynamodb:Query
                - dynamodb:Scan
                - dynamodb:PutItem
                - dynamodb:UpdateItem
                - dynamodb:DeleteItem
              Resource: !Ref ApplicationTables
            - !Ref AWS::NoValue
          - !If
            - HasSourceBuckets
            - Sid: SourceBuckets
              Effect: Allow
              Action: [s3:ListBucket, s3:GetObject]
              # Each bucket, and then its objects.
              Resource: !Split
                - ","
                - !Join ["", [!Join [",", !Ref SourceBuckets], ",", !Join ["/*,", !Ref SourceBuckets], "/*"]]
            - !Ref AWS::NoValue

  OutputsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Finding the stack's resources, as `inlet --stack` does.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            # MiniStack doesn't see which stack this call is about.
            Resource: !If [IsEmulated, "*", !Ref AWS::StackId]
          # The rest is for `inlet doctor`.
          - Effect: Allow
            Action: [dynamodb:ListTables, lambda:GetAccountSettings, lambda:ListEventSourceMappings]
            Resource: "*"
          - Effect: Allow
            Action: lambda:InvokeFunction
            Resource: !GetAtt WriteFunction.Arn
          - Effect: Allow
            Action: sqs:GetQueueAttributes
            Resource: !GetAtt ParkedQueue.Arn
          - Effect: Allow
            Action: [dynamodb:DescribeTable, dynamodb:DescribeContinuousBackups]
            Resource:
              - !GetAtt StateTable.Arn
              - !GetAtt LedgerTable.Arn
              - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${AWS::StackName}-*-*
          - Effect: Allow
            Action: dynamodb:DeleteTable
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${AWS::StackName}-inlet-doctor-probe

  RestorePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What `inlet restore` needs beyond the operator's policies.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # MiniStack doesn't see which table this call is about.
          - !If [IsEmulated, { Effect: Allow, Action: dynamodb:RestoreTableToPointInTime, Resource: "*" }, !Ref AWS::NoValue]
          - Effect: Allow
            Action: [dynamodb:RestoreTableToPointInTime, dynamodb:BatchWriteItem, dynamodb:DescribeTable, dynamodb:ListTagsOfResource]
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${AWS::StackName}-*
          - Effect: Allow
            Action: dynamodb:DeleteTable
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${AWS::StackName}-*.at-*
          - Effect: Allow
            Action: [s3:ListBucketVersions, s3:GetObjectVersion]
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]

  # Alarms

  FailedRunsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A run failed. `inlet runs` lists it, and `inlet runs RUN` gives the cause.
      Namespace: Inlet
      MetricName: RunsFailed
      Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopic], !Ref AWS::NoValue]

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A step was delivered five times without an end. The log has the cause.
      Namespace: AWS/SQS
      MetricName: NumberOfMessagesReceived
      Dimensions: [{ Name: QueueName, Value: !GetAtt DeadLetterQueue.QueueName }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopic], !Ref AWS::NoValue]

  ParkedMessagesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A dead letter couldn't be read, or its run couldn't be failed. The log has the cause.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt ParkedQueue.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopic], !Ref AWS::NoValue]

  SchedulerAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The scheduler hasn't finished a round in 15 minutes, so nothing syncs by itself.
      Namespace: Inlet
      MetricName: SchedulerRounds
      Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopic], !Ref AWS::NoValue]

  WebhookAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The webhook or the API answers with server errors. The log has the cause.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{ Name: ApiId, Value: !Ref HttpApi }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopic], !Ref AWS::NoValue]

  StrangersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The webhook or the API has refused more than a call a second for half an hour. Calls are billed.
      Namespace: AWS/ApiGateway
      MetricName: 4xx
      Dimensions: [{ Name: ApiId, Value: !Ref HttpApi }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 6
      ComparisonOperator: GreaterThanThreshold
      Threshold: 300
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopic], !Ref AWS::NoValue]

Outputs:
  HttpUrl:
    Description: The console. The API is at <this>/api, and webhooks are POST <this>/hooks/<package>/<importer>.
    Value: !If [HasPublicUrl, !Ref PublicUrl, !GetAtt HttpApi.ApiEndpoint]
  ApiTokenSecret:
    Description: The secret that holds the token of the console and the API.
    Value: !Ref ApiToken
  KeySecret:
    Description: The secret that holds the key of the stored credentials.
    Value: !Ref KeySecret
  OperatorPolicies:
    Description: What a person or a pipeline needs for `inlet --stack`.
    Value: !Sub ${RunsPolicy},${RecordsPolicy},${OutputsPolicy}
  RestorePolicy:
    Description: What `inlet restore` needs besides.
    Value: !Ref RestorePolicy
  LogGroup: { Value: !Ref Logs }
  HttpApiId: { Value: !Ref HttpApi }
  DeadLetterQueueUrl: { Value: !Ref DeadLetterQueue }
  ParkedQueueUrl: { Value: !Ref ParkedQueue }
  # `inlet --stack` reads the rest.
  StackName: { Value: !Ref AWS::StackName }
  StateTable: { Value: !Ref StateTable }
  LedgerTable: { Value: !Ref LedgerTable }
  Bucket: { Value: !Ref Bucket }
  FetchQueueUrl: { Value: !Ref FetchQueue }
  WriteQueueUrl: { Value: !Ref WriteQueue }
  FetchFunction: { Value: !Ref FetchFunction }
  WriteFunction: { Value: !Ref WriteFunction }
  Paused: { Value: !Ref Paused }
