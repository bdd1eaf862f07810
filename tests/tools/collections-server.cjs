// Serves json-server's router under /<any name>, so that tests share one process: collections-server.cjs
// A collection is there, empty, once it is asked for. It prints its port, and ends when its input does.
const jsonServer = require("json-server");

const routers = new Map();
const app = jsonServer.create();
app.use("/:space", (request, response, next) => {
  const collection = request.path.split("/")[1];
  const name = `${request.params.space}/${collection}`;
  if (!routers.has(name)) {
    routers.set(name, jsonServer.router({ [collection]: [] }));
  }
  routers.get(name)(request, response, next);
});
const server = app.listen(0, "127.0.0.1", () => console.log(server.address().port));
// A connection that the server closes just as a write sets out on it would be a lost answer.
server.keepAliveTimeout = 0;
process.stdin.on("end", () => process.exit()).resume();
