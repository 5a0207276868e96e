// A modal form. The browser's own dialog traps the focus, and closes on Escape.

import { button, problem, values } from "./controls.js";
import { fill, h } from "./dom.js";

/**
 * Resolves with true once `onSubmit` has succeeded, and false if the user cancels. A failure stays in the form.
 * A dangerous one starts on the button that cancels, so that a hasty Enter does no harm.
 */
export function ask({ title, content, action, cancel = "Cancel", look = "primary", onSubmit = () => {} }) {
  const message = h("div");
  const submit = h(`button.button.${look}`, action);

  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      await onSubmit(values(event.target));
      dialog.close("done");
    } catch (error) {
      fill(message, problem(error.message));
      submit.disabled = false;
    }
  }

  const footer = h(
    "footer",
    button(cancel, () => dialog.close()),
    submit,
  );
  const form = h("form", { onsubmit, autocomplete: "off" }, h("h2", title), content, message, footer);
  const dialog = h("dialog", { "aria-label": title }, form);
  document.body.append(dialog);
  dialog.showModal();
  if (document.activeElement === footer.firstChild && look !== "danger") submit.focus();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "done");
    }),
  );
}
