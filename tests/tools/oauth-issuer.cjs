// node oauth-issuer.cjs PORT REDIRECT_URI
//
// oidc-provider with one client, which must use PKCE. Refresh tokens rotate, and one that is used twice revokes its grant.
// Beside it is an API: /api/contacts gives two rows of whichever account the token belongs to.
// POST /expire ends all access tokens, and POST /hang has the API's next authorised call go unanswered.
const { createServer } = require("node:http");
const { text } = require("node:stream/consumers");
const { URLSearchParams } = require("node:url");

async function main(port, redirectUri) {
  const { default: Provider } = await import(require.resolve("oidc-provider"));
  const provider = new Provider(`http://127.0.0.1:${port}`, {
    clients: [
      {
        client_id: "inlet",
        client_secret: "marked-client-secret",
        redirect_uris: [redirectUri],
        grant_types: ["authorization_code", "refresh_token"],
      },
    ],
    features: { devInteractions: { enabled: false }, revocation: { enabled: true } },
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    pkce: { required: () => true },
    rotateRefreshToken: true,
  });
  const valid = new Set();
  provider.on("access_token.saved", (token) => valid.add(token.jti));
  provider.on("grant.success", ({ body }) => console.log(`ISSUED ${body.access_token} ${body.refresh_token}`));
  provider.on("grant.revoked", () => console.log("REVOKED"));

  async function interact(request, response) {
    const { params } = await provider.interactionDetails(request, response);
    if (request.method === "GET") {
      response.setHeader("content-type", "text/html");
      return response.end(`<form method=post><label>Account <input name=account></label>
        <button>Allow</button><button name=deny value=1>Deny</button></form>`);
    }
    const form = new URLSearchParams(await text(request));
    if (form.has("deny")) return provider.interactionFinished(request, response, { error: "access_denied" });
    const accountId = form.get("account");
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    return provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  }

  let hangs = false;
  async function contacts(request, response) {
    const given = request.headers.authorization?.replace("Bearer ", "");
    const token = valid.has(given) && (await provider.AccessToken.find(given));
    if (!token) return response.writeHead(401).end();
    if (hangs) {
      hangs = false;
      return console.log("HANGING");
    }
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify([1, 2].map((id) => ({ id, name: `${token.accountId} ${id}` }))));
  }

  const issuer = provider.callback();
  createServer((request, response) => {
    if (request.url.startsWith("/interaction/")) return interact(request, response);
    if (request.url === "/api/contacts") return contacts(request, response);
    if (request.url === "/expire") valid.clear();
    else if (request.url === "/hang") hangs = true;
    else return issuer(request, response);
    response.end();
  }).listen(port, "127.0.0.1");
}

main(Number(process.argv[2]), process.argv[3]);
