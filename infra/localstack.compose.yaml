# LocalStack in place of MiniStack, for those who have Docker and a LocalStack account. See docs/local-stack.md.
services:
  localstack:
    image: localstack/localstack:2026.08.3
    ports: ["127.0.0.1:4566:4566"]
    environment:
      LOCALSTACK_AUTH_TOKEN: ${LOCALSTACK_AUTH_TOKEN:?Set it to the token of your LocalStack account}
      ENFORCE_IAM: "1"
      DISABLE_EVENTS: "1"
      LAMBDA_DOCKER_NETWORK: inlet-local
    volumes:
      # LocalStack starts a container for each function.
      - /var/run/docker.sock:/var/run/docker.sock
networks:
  # `infra/local-stack invoke` joins it by this name.
  default: { name: inlet-local }
