// Serves folders as OData services with SAP's mock server: odata-server.cjs PORT FOLDER...
const path = require("node:path");
const express = require("express");
const { default: MockServer } = require("@sap-ux/fe-mockserver-core");

const [port, ...folders] = process.argv.slice(2);
const services = folders.map((folder) => ({
  urlPath: `/${path.basename(folder)}`,
  metadataPath: path.join(folder, "metadata.xml"),
  mockdataPath: folder,
}));
const server = new MockServer({ services, annotations: [] });

server.isReady.then(() => {
  const app = express();
  app.use((request, _response, next) => {
    console.log(`${request.method} ${request.url} `);
    next();
  });
  app.use(server.getRouter()).listen(Number(port), "127.0.0.1");
});
