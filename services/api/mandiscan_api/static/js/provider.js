// Signing in at the hospital's OpenID provider. Only this tab holds what proves that it asked.

import { connect } from "./api.js";
import { saveKey } from "./session.js";

const NAME = "mandiscan.sign-in.v1";
const api = connect({});

/** What to call the provider, or null if there is none. */
export const providerName = () =>
  api.get("sign-in").then(
    (offer) => offer.provider,
    () => null,
  );

export async function leaveForProvider(remember) {
  const { url, state, verifier } = await api.post("sign-in");
  sessionStorage.setItem(NAME, JSON.stringify({ state, verifier, remember, place: location.hash }));
  location.assign(url);
}

/** If the provider has just sent the browser back, start the session. Throws why there is none. */
export async function returnFromProvider() {
  const answer = new URLSearchParams(location.search);
  if (!answer.has("state")) return;
  const asked = JSON.parse(sessionStorage.getItem(NAME));
  sessionStorage.removeItem(NAME);
  history.replaceState(null, "", location.pathname + (asked?.place ?? ""));
  if (asked?.state !== answer.get("state"))
    throw new Error("This sign-in was not begun in this tab. Try again.");
  if (!answer.has("code"))
    throw new Error("The sign-in was cancelled, or your account may not use Mandiscan.");
  const proof = { code: answer.get("code"), iss: answer.get("iss"), verifier: asked.verifier };
  const { token } = await api.post("sessions", proof).catch((error) => {
    throw error.status === 401 ? new Error("The sign-in was not accepted. Try again.") : error;
  });
  saveKey(token, asked);
}

/** Calls `onEnded` when a session or key runs out, so that no patient stays on an unwatched screen. */
export function watchExpiry({ api, me, signal }, onEnded) {
  if (!me?.expires_at || signal.aborted) return;
  // The server decides: this computer's clock may be wrong, and its timers stop while it sleeps.
  const waitMs = Math.min(Math.max(new Date(me.expires_at) - Date.now(), 2000), 60000);
  setTimeout(async () => {
    const status = await api.get("me").catch((error) => error.status);
    if (status === 401 && !signal.aborted) onEnded();
    else watchExpiry({ api, me, signal }, onEnded);
  }, waitMs);
}

/** It is sent even though the page is left at once. */
export const endSession = (key) =>
  fetch("v1/sign-out", {
    method: "POST",
    headers: { Authorization: `Bearer ${key}` },
    keepalive: true,
  }).catch(() => {});
