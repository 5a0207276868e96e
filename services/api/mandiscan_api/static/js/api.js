// The public API. Addresses are relative, so the page also works behind a proxy that adds a prefix.

/** What went wrong, in words that say what to do. */
export class Problem extends Error {
  constructor(status, { code, detail } = {}) {
    super(detail ? inPageWords(code, detail) : fallback(status));
    Object.assign(this, { status, code });
  }
}

// The few messages that the service words for programmers.
function inPageWords(code, detail) {
  if (code === "unauthorized") return "Your key is no longer accepted. Sign out, and sign in with a new one.";
  if (code === "not_found") return `${detail} It may have been deleted, or belong to another clinic.`;
  if (!["invalid_request", "invalid_options"].includes(code)) return detail;
  return detail.replaceAll(
    /(?:body\.|query\.)?(\w+): /g,
    (_, name) => `Check “${name.replaceAll("_", " ")}”. `,
  );
}

// For answers that are not the service's own problem documents: a proxy's, or none at all.
function fallback(status) {
  if (status === 0) return "Mandiscan cannot be reached. Check the network connection and try again.";
  if (status === 413) return "The upload is larger than the server allows. Ask your administrator.";
  return `The server answered with error ${status}. Try again in a moment; if it lasts, tell your administrator.`;
}

// A server that refuses a large upload closes the connection, and the browser then hides its answer.
const CUT_OFF =
  "The upload was cut off. Check the network and try again; if it lasts, the server may be full or the upload too large.";

/** A client for a clinic's `key`, or for the one analysis that a link's `token` opens. */
export function connect({ key, token }, signal) {
  const authorization = key ? { Authorization: `Bearer ${key}` } : {};

  async function send(method, path, { query, body } = {}) {
    const stated = Object.entries({ ...query, token }).filter(([, value]) => value);
    const response = await fetch(`v1/${path}?${new URLSearchParams(stated)}`, {
      method,
      signal,
      headers: { ...authorization, ...(body && { "Content-Type": "application/json" }) },
      body: body && JSON.stringify(body),
    }).catch((error) => {
      throw signal?.aborted ? error : new Problem(0);
    });
    if (!response.ok) throw new Problem(response.status, await response.json().catch(() => ({})));
    return response;
  }

  // Only XMLHttpRequest reports the progress of an upload. It carries on when the view is left.
  function sendForm(path, files, fields = {}, { idempotencyKey, onProgress, cancelled } = {}) {
    const form = new FormData();
    for (const [name, value] of Object.entries(fields)) form.append(name, value);
    for (const [content, name] of files) form.append("file", content, name);
    return new Promise((resolve, reject) => {
      cancelled?.throwIfAborted();
      const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
      request.open("POST", `v1/${path}`);
      const headers = { ...authorization, ...(idempotencyKey && { "Idempotency-Key": idempotencyKey }) };
      for (const header of Object.entries(headers)) request.setRequestHeader(...header);
      request.upload.onprogress = ({ loaded, total }) => onProgress?.(loaded / total);
      request.onloadend = () => {
        const { status, response } = request;
        if (status >= 200 && status < 300) resolve(response);
        else reject(new Problem(status, response ?? (status ? {} : { detail: CUT_OFF })));
      };
      cancelled?.addEventListener("abort", () => request.abort());
      request.send(form);
    });
  }

  const json = async (...request) => (await send(...request)).json();

  return {
    get: (path, query) => json("GET", path, { query }),
    post: (path, body, query) => json("POST", path, { body, query }),
    remove: (path) => send("DELETE", path),

    /** An address for one of an analysis's files, good until the view is left. */
    async fileUrl(id, name) {
      const url = URL.createObjectURL(await (await send("GET", `analyses/${id}/${name}`)).blob());
      signal.addEventListener("abort", () => URL.revokeObjectURL(url));
      return url;
    },

    /** Which files belong together, from [first bytes, path] of each. */
    sort: (heads) => sendForm("sortings", heads),

    /** Send one study. */
    submit: (files, options, how) =>
      sendForm(
        "analyses",
        files.map((file) => [file, file.name]),
        options,
        how,
      ),
  };
}

export const hasEnded = ({ status }) => status === "succeeded" || status === "failed";
