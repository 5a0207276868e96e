// A real OpenID provider on loopback. Its pages are our own, since its usual ones load fonts from the web.
// Arguments: its port, and JSON with its signing keys, the page's address and the accounts.
const { createRequire } = require("node:module");
const { createServer } = require("node:http");
const { text } = require("node:stream/consumers");

const [port, { jwks, page, accounts }] = [process.argv[2], JSON.parse(process.argv[3])];
const API = "https://mandiscan.test/api";
const FORM = `<!doctype html><link rel="icon" href="data:,"><form method="post">
  <label>Account <input name="account"></label><button>Log in</button><button name="cancel" value="1">Cancel</button></form>`;

import(createRequire(__filename).resolve("oidc-provider")).then(({ default: Provider }) => {
  const provider = new Provider(`http://127.0.0.1:${port}`, {
    jwks,
    clients: [
      { client_id: "mandiscan", client_secret: "a secret: 100% +safe", redirect_uris: [page] },
      { client_id: "robot", client_secret: "robot", grant_types: ["client_credentials"], response_types: [], redirect_uris: [] },
    ],
    pkce: { required: () => true },
    claims: { profile: ["name", "roles", "clinic"] },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
    extraTokenClaims: (_, token) => accounts[token.clientId],
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      resourceIndicators: { getResourceServerInfo: () => ({ scope: "", audience: API, accessTokenFormat: "jwt" }) },
    },
  });

  async function logIn(request, response) {
    if (request.method === "GET") return response.setHeader("Content-Type", "text/html").end(FORM);
    const form = new URLSearchParams(await text(request));
    if (form.has("cancel")) return provider.interactionFinished(request, response, { error: "access_denied" });
    const accountId = form.get("account");
    const grant = new provider.Grant({ accountId, clientId: "mandiscan" });
    grant.addOIDCScope("openid profile");
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    return provider.interactionFinished(request, response, result);
  }

  const standard = provider.callback();
  createServer((request, response) => (request.url.startsWith("/interaction/") ? logIn : standard)(request, response))
    .listen(port, "127.0.0.1");
});
