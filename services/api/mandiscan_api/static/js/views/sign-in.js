import { brand } from "../bar.js";
import { checkbox, field, problem, values } from "../controls.js";
import { h } from "../dom.js";
import { saveKey } from "../session.js";

const REFUSED =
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
  queueMicrotask(() => input.focus());
  return h(
    "form.card.alone.sign-in",
    { onsubmit },
    brand(),
    h("div", h("h1", "Sign in"), h("p.muted", "Bone screening from dental panoramics and CBCT.")),
    refused && problem(REFUSED),
    h("input", { value: "Mandiscan", autocomplete: "username", hidden: true }), // what a password manager files it under
    field("Your clinic's key", input),
    checkbox("Stay signed in on this computer", { name: "remember" }),
    h("button.button.primary", "Sign in"),
    h("small", "No key? An administrator makes one with ", h("code", "mandiscan keys create")),
  );
}
