//! The AWS emulator, started through `infra/local-stack` on a free port and stopped when the tests end.

use std::env;
use std::fs::File;
use std::net::TcpListener;
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::sync::LazyLock;

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_dynamodb::config::{Credentials, SharedCredentialsProvider};
use aws_sdk_dynamodb::types::{AttributeDefinition, BillingMode, KeySchemaElement, KeyType, ScalarAttributeType};
use inlet_aws::Resources;
use inlet_ports::Message;
use tempfile::TempDir;

use crate::cli::{Outcome, repository};

#[derive(Clone)]
pub struct Emulator {
    port: u16,
    pub home: PathBuf,
}

impl Emulator {
    /// One for all the test binaries that a `cargo test` runs in turn. Each test makes resources of its own in it.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Emulator> = LazyLock::new(|| {
            let owner = if env::var_os("CARGO").is_some() { parent_id() } else { process::id() };
            let note = env::temp_dir().join(format!("inlet-emulator-{owner}.json"));
            let mut file = File::options().create(true).truncate(false).read(true).write(true).open(&note).unwrap();
            file.lock().unwrap();
            let (port, home) = serde_json::from_reader(&file).unwrap_or_else(|_| {
                let Emulator { port, home } = Emulator::kept_for(owner, &note);
                serde_json::to_writer(&mut file, &(port, &home)).unwrap();
                (port, home)
            });
            let emulator = Emulator { port, home };
            emulator.local_stack(&["start"]).expect_status(0);
            emulator
        });
        &SHARED
    }

    /// A port and a folder for a test that would disturb others, with nothing started yet.
    pub fn reserve() -> Self {
        Self::kept_for(process::id(), Path::new(""))
    }

    /// However the process `owner` ends, a shell then removes `note` and stops the emulator.
    fn kept_for(owner: u32, note: &Path) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).expect("a free port").port();
        let home = TempDir::new().expect("a temporary folder").keep();
        let mut keeper = Command::new("sh");
        keeper.args(["-c", r#"(while kill -0 "$0"; do sleep 1; done; rm -f "$1"; exec infra/local-stack down) &"#]);
        keeper.arg(owner.to_string()).arg(note).current_dir(repository()).process_group(0);
        keeper.env("INLET_LOCAL_PORT", port.to_string()).env("INLET_LOCAL_HOME", &home);
        keeper.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().expect("a shell starts");
        Self { port, home }
    }

    pub fn local_stack(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(self.script_of(repository()).args(arguments))
    }

    /// A checkout's `infra/local-stack`, for this emulator.
    pub fn script_of(&self, checkout: &Path) -> Command {
        let mut script = Command::new(checkout.join("infra/local-stack"));
        script.env("INLET_LOCAL_PORT", self.port.to_string()).env("INLET_LOCAL_HOME", &self.home);
        crate::cli::outside_cargo(&mut script);
        script
    }

    /// Without a trailing slash.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn config(&self) -> SdkConfig {
        config_for(&self.url())
    }

    /// Tables, a bucket and queues as the template makes them, for one test alone and with no function attached.
    pub async fn resources(&self) -> Resources {
        let (config, stack) = (self.config(), format!("test{:08x}", fastrand::u32(..)));
        let (state_table, ledger_table) = (format!("{stack}-state"), format!("{stack}-ledger"));
        self.create_table(&state_table, &[("folder", "S"), ("name", "S")]).await;
        self.create_table(&ledger_table, &[("part", "S"), ("hash", "B")]).await;
        aws_sdk_s3::Client::new(&config).create_bucket().bucket(&stack).send().await.expect("the bucket is created");
        let queue = async |lane: &str| {
            let created = aws_sdk_sqs::Client::new(&config).create_queue().queue_name(format!("{stack}-{lane}"));
            created.send().await.expect("the queue is created").queue_url.expect("a queue has a URL")
        };
        let (fetch_queue_url, write_queue_url) = (queue("fetch").await, queue("write").await);
        let secret_key = format!("{stack}-key");
        self.store_secret(&secret_key, &format!("the-key-of-the-stack-{stack}")).await;
        Resources {
            bucket: stack.clone(),
            stack,
            state_table,
            ledger_table,
            fetch_queue_url,
            write_queue_url,
            secret_key: Some(secret_key),
            public_url: None,
        }
    }

    /// `key` is the name and type of the partition key, and of the sort key if there is one.
    pub async fn create_table(&self, name: &str, key: &[(&str, &str)]) {
        let mut create = self.dynamodb().create_table().table_name(name).billing_mode(BillingMode::PayPerRequest);
        for (&(attribute, kind), role) in key.iter().zip([KeyType::Hash, KeyType::Range]) {
            let kind = ScalarAttributeType::from(kind);
            let definition = AttributeDefinition::builder().attribute_name(attribute).attribute_type(kind).build();
            let element = KeySchemaElement::builder().attribute_name(attribute).key_type(role).build();
            create = create.attribute_definitions(definition.unwrap()).key_schema(element.unwrap());
        }
        create.send().await.expect("the table is created");
    }

    pub fn dynamodb(&self) -> aws_sdk_dynamodb::Client {
        aws_sdk_dynamodb::Client::new(&self.config())
    }

    pub async fn store_secret(&self, id: &str, value: &str) {
        let client = aws_sdk_secretsmanager::Client::new(&self.config());
        if client.create_secret().name(id).secret_string(value).send().await.is_err() {
            client.put_secret_value().secret_id(id).secret_string(value).send().await.expect("the secret is stored");
        }
    }

    /// Takes the messages that are due out of a queue.
    pub async fn drain(&self, queue_url: &str) -> Vec<Message> {
        let (client, mut messages) = (aws_sdk_sqs::Client::new(&self.config()), Vec::new());
        loop {
            let receive = client.receive_message().queue_url(queue_url).max_number_of_messages(10);
            let received = receive.visibility_timeout(3600).send().await.expect("the queue answers");
            if received.messages().is_empty() {
                return messages;
            }
            let bodies = received.messages().iter().filter_map(|message| message.body());
            messages.extend(bodies.map(|body| Message::from_json(body).expect("a message is readable")));
        }
    }
}

/// Takes nothing from the environment, so that no test can reach a real account.
pub fn config_for(endpoint: &str) -> SdkConfig {
    SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::from_static("us-east-1"))
        .endpoint_url(endpoint)
        .credentials_provider(SharedCredentialsProvider::new(Credentials::new("test", "test", None, None, "tests")))
        .build()
}
