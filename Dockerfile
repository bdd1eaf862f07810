# An image with the `inlet` binary alone. docs/self-hosting.md says how to run it.
FROM node:20-bookworm-slim AS node

FROM rust:1.95-bookworm AS build
# The build embeds the console, which npm makes.
COPY --from=node /usr/local/bin/node /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules /usr/local/lib/node_modules
WORKDIR /source
COPY . .
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
  && cargo install --locked --path cli --root /installed

# It has glibc and the root certificates, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /installed/bin/inlet /usr/local/bin/inlet
USER 65532:65532
WORKDIR /package
EXPOSE 4653
ENTRYPOINT ["/usr/local/bin/inlet"]
CMD ["serve", "--host", "0.0.0.0", "--json"]
