// One-key shortcuts. Each presses a control that is on the screen, so a key never does what a click could not.

import { button, checkbox } from "./controls.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";

// Speech input types letters, so such shortcuts must have a switch (WCAG 2.1.4).
const OFF = "mandiscan.no-shortcuts.v1";

const nameOf = (control) => control.ariaLabel ?? control.textContent;
const keyed = () =>
  [...document.querySelectorAll("[aria-keyshortcuts]")].filter((one) => one.checkVisibility());

export function withKey(key, control) {
  control.ariaKeyShortcuts = key;
  control.title = `${nameOf(control)} (${key})`;
  return control;
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || localStorage.getItem(OFF)) return;
  if (document.querySelector("dialog") || event.target.matches("input:not([type=range]), select, textarea"))
    return;
  const control = keyed().find((one) => one.ariaKeyShortcuts === event.key?.toUpperCase());
  if (!control) return;
  event.preventDefault();
  control.click();
});

function explain() {
  const row = (control) => h("div", h("dt", h("kbd", control.ariaKeyShortcuts)), h("dd", nameOf(control)));
  return ask({
    title: "Keyboard shortcuts",
    content: [
      h("dl.shortcuts", keyed().map(row)),
      h("p.muted", "Enter opens a row or accepts a question. The arrow keys move through a list."),
      checkbox("Use these shortcuts on this computer", { name: "on", checked: !localStorage.getItem(OFF) }),
    ],
    action: "Done",
    onSubmit: ({ on }) => (on ? localStorage.removeItem(OFF) : localStorage.setItem(OFF, "true")),
  });
}

export function shortcutsButton() {
  const control = button("Keyboard shortcuts", explain, { icon: "keyboard", iconOnly: true });
  control.classList.add("keyboard-only");
  return withKey("?", control);
}
