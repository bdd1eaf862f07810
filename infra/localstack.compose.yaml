# LocalStack in place of MiniStack, for those who have Docker and a LocalStack account. See docs/deploying.md.
services:
  localstack:
    image: localstack/localstack
    ports: ["127.0.0.1:4566:4566"]
    environment:
      LOCALSTACK_AUTH_TOKEN: ${LOCALSTACK_AUTH_TOKEN:?Set it to the token of your LocalStack account}
      ENFORCE_IAM: "1"
      DISABLE_EVENTS: "1"
    volumes:
      # LocalStack starts a container for each function.
      - /var/run/docker.sock:/var/run/docker.sock
