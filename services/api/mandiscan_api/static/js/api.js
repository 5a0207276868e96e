// The public API. Addresses are relative, so the page also works behind a proxy that adds a prefix.

import { h } from "./dom.js";
import { inPageWords } from "./wording.js";

/** What went wrong, in words that say what to do. */
export class Problem extends Error {
  constructor(status, { code, detail, current_id: currentId } = {}) {
    super(detail ? inPageWords({ code, detail }) : fallback(status));
    Object.assign(this, { status, code, currentId });
  }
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

// Pictures that were asked for before their study was opened, by path. They outlive the view that asked.
const ahead = new Map();
const MOST_AHEAD = 4;

/** A client for a clinic's `key`, or for the one analysis that a link's `token` opens. */
export function connect({ key, token }, signal) {
  const authorization = key ? { Authorization: `Bearer ${key}` } : {};

  async function send(method, path, { query, body, lasting } = {}) {
    const isJson = body && !(body instanceof Blob);
    const stated = Object.entries({ ...query, token }).filter(([, value]) => value);
    const response = await fetch(`v1/${path}?${new URLSearchParams(stated)}`, {
      method,
      signal: lasting ? null : signal,
      headers: { ...authorization, ...(isJson && { "Content-Type": "application/json" }) },
      body: isJson ? JSON.stringify(body) : body,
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

  async function json(...request) {
    const response = await send(...request);
    return response.status === 204 ? null : response.json();
  }
  const blob = async (path, how) => (await send("GET", path, how)).blob();

  function addressOf(content) {
    signal.throwIfAborted();
    const url = URL.createObjectURL(content);
    signal.addEventListener("abort", () => URL.revokeObjectURL(url));
    return url;
  }

  return {
    get: (path, query) => json("GET", path, { query }),
    post: (path, body, query) => json("POST", path, { body, query }),
    put: (path, body) => json("PUT", path, { body }),
    patch: (path, body) => json("PATCH", path, { body }),
    remove: (path) => send("DELETE", path),

    pictureUrl: async (path) => addressOf(await blob(path)),

    /** An address for one of an analysis's files, good until the view is left. */
    async fileUrl(id, name) {
      const path = `analyses/${id}/${name}`;
      const early = ahead.get(path);
      ahead.delete(path);
      return addressOf((await early) ?? (await blob(path)));
    },

    /** Start on a file that `fileUrl` will soon be asked for. If this fails, that asks again. */
    prefetch(id, name) {
      const path = `analyses/${id}/${name}`;
      if (!ahead.has(path))
        ahead.set(
          path,
          blob(path, { lasting: true }).catch(() => null),
        );
      if (ahead.size > MOST_AHEAD) ahead.delete(ahead.keys().next().value);
    },

    /** Save an answer as a file. */
    async download(path, name, query) {
      h("a", { href: addressOf(await blob(path, { query })), download: name }).click();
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
