import { brand } from "../bar.js";
import { button, checkbox, field, problem, values } from "../controls.js";
import { fill, h } from "../dom.js";
import { leaveForProvider, providerName } from "../provider.js";
import { saveKey } from "../session.js";

export const SESSION_ENDED = "Your session has ended. Sign in again.";
export const KEY_REFUSED =
  "That key was not accepted. Check that all of it was copied, or ask your administrator for a new one.";

export function signIn(onSaved, refused) {
  function onsubmit(event) {
    event.preventDefault();
    const { key, remember } = values(event.target);
    saveKey(key, { remember: Boolean(remember) });
    onSaved();
  }
  // A header can carry nothing else, and a key holds nothing else.
  const plain = { pattern: "\\s*[!-~][ -~]*\\s*", title: "The key, exactly as it was given to you" };
  const input = h("input", {
    name: "key",
    type: "password",
    required: true,
    autocomplete: "current-password",
    ...plain,
  });
  const remember = checkbox("Stay signed in on this computer", { name: "remember" });
  const withKey = h("button.button.primary", "Sign in");
  const provider = h("div.provider");
  queueMicrotask(() => input.focus());
  providerName().then((name) => {
    if (!name) return;
    const go = button(`Continue with ${name}`, () => leaveForProvider(remember.control.checked), {
      look: "primary",
    });
    fill(provider, go, h("p", "or"));
    withKey.classList.remove("primary");
    if (!input.value) go.focus();
  });
  return h(
    "form.card.alone.sign-in",
    { onsubmit },
    brand(),
    h("div", h("h1", "Sign in"), h("p.muted", "Bone screening from dental panoramics and CBCT.")),
    refused && problem(refused),
    provider,
    h("input", { value: "Mandiscan", autocomplete: "username", hidden: true }), // what a password manager files it under
    field("Your clinic's key", input),
    remember,
    withKey,
    h("small", "No key? An administrator makes one with ", h("code", "mandiscan keys create")),
  );
}
