// The buttons, fields and messages that every view uses.

import { h } from "./dom.js";
import { icon } from "./icons.js";

/** A button whose action may take time: it ignores clicks meanwhile, and a failure is shown. */
export function button(label, action, { icon: name, look = "plain", iconOnly = false } = {}) {
  async function onclick() {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action(element);
    } catch (error) {
      if (error.name !== "AbortError") toast(error.message, "alert");
    } finally {
      element.ariaBusy = null;
    }
  }
  const naming = iconOnly ? { "aria-label": label, title: label } : {};
  const attributes = { type: "button", class: iconOnly && "square", onclick, ...naming };
  const element = h(`button.button.${look}`, attributes, name && icon(name), !iconOnly && label);
  return element;
}

export function toggle(label, pressed, onChange, options) {
  function flip() {
    element.ariaPressed = pressed = !pressed;
    onChange(pressed);
  }
  const element = button(label, flip, options);
  element.ariaPressed = pressed;
  return element;
}

export const field = (label, control, hint) =>
  h("label.field", h("span", label), control, hint && h("small", hint));

export const checkbox = (label, attributes) =>
  h("label.check", h("input", { type: "checkbox", ...attributes }), label);

// Text, not type=number: the service reads a decimal comma, which number fields drop in some locales.
export const decimal = (name, value, attributes) =>
  h("input", {
    name,
    value,
    inputmode: "decimal",
    pattern: "\\s*[0-9]*[.,]?[0-9]+\\s*",
    title: "A number",
    ...attributes,
  });

/** The name of a new destination or archive, which is part of its address in the API. */
export const nameField = () =>
  field(
    "Name",
    h("input", {
      name: "name",
      required: true,
      pattern: "[A-Za-z0-9][A-Za-z0-9_\\-]{0,63}",
      title: "Letters, digits, - and _",
    }),
  );

export const select = (name, choices, chosen) =>
  h(
    "select",
    { name },
    choices.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );

/** A form's values, with null for a blank field. */
export const values = (form) =>
  Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim() || null]));

/** A radio button, with what choosing it means. */
export const choice = (attributes, name, meaning) =>
  h(
    "label.check",
    h("input", { type: "radio", ...attributes }),
    h("span", h("strong", name), h("br"), h("span.muted", meaning)),
  );

/** A choice of one of `choices`, which maps values to labels. */
export const segments = (name, label, choices, chosen, onChange) =>
  h(
    "div.segments",
    { role: "radiogroup", "aria-label": label },
    Object.entries(choices).map(([value, text]) =>
      h(
        "label",
        h("input", {
          type: "radio",
          name,
          value,
          checked: value === chosen,
          onchange: () => onChange(value),
        }),
        text,
      ),
    ),
  );

export const note = (tone, glyph, text, ...actions) =>
  h(`div.note.${tone}`, icon(glyph), h("p", text), actions);

export const empty = (glyph, title, advice) =>
  h("div.empty", icon(glyph), h("strong", title), h("p", advice));

export const problem = (text, ...actions) =>
  h("div.note.problem", { role: "alert" }, icon("alert"), h("p", text), actions);

export const card = (title, action, ...content) =>
  h("section.card", h("header", h("h2", title), action), content);

/** Rows of [name, value]; a row with no value is left out. */
export const facts = (rows) =>
  h(
    "dl.facts",
    rows.map(([name, value]) => value && h("div", h("dt", name), h("dd", value))),
  );

export function toast(text, name = "check") {
  const element = h("div.toast", icon(name), text);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), name === "check" ? 4000 : 12000);
}
