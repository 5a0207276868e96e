// The form of a destination of any type.

import { checkbox, field, nameField, select } from "../controls.js";
import { ask } from "../dialog.js";
import { fill, h } from "../dom.js";

export const TYPES = {
  cstore: "PACS, by C-STORE",
  stow: "PACS, by DICOMweb",
  hl7: "Health record, by HL7 v2",
  fhir: "Health record, by FHIR",
  webhook: "Webhook",
};
const REPORTS = { "sr.dcm": "Structured report", "overlay.dcm": "Marked image", "report.dcm": "PDF report" };

// Each kind of field draws itself from the saved value, and reads itself from what was entered.
const text = (name, label, attributes, hint) => ({
  name,
  draw: (saved) => field(label, h("input", { name, value: saved, ...attributes }), hint),
  read: (entered) => entered[name],
});
// The service never gives a secret back, so a changed address cannot be made to receive the old one.
const secret = (name, label, attributes) => ({
  ...text(name),
  draw: (saved) =>
    field(
      label,
      h("input", {
        name,
        type: "password",
        autocomplete: "new-password",
        required: Boolean(saved),
        ...attributes,
      }),
      saved && "Enter it again: it is never shown.",
    ),
});
const flag = (name, label, usual = false) => ({
  name,
  wide: true,
  draw: (saved) => checkbox(label, { name, checked: saved ?? usual }),
  read: (entered) => Boolean(entered[name]),
});
const wide = (one) => ({ ...one, wide: true });
const lines = (name, label, hint) => ({
  ...wide(text(name)),
  draw: (saved) => field(label, h("textarea", { name, rows: 2, spellcheck: "false" }, saved), hint),
});

const reports = {
  name: "reports",
  wide: true,
  draw: (saved = Object.keys(REPORTS)) =>
    h(
      "div.row.reports",
      Object.entries(REPORTS).map(([name, label]) =>
        checkbox(label, { name, checked: saved.includes(name) }),
      ),
    ),
  read(entered) {
    const chosen = Object.keys(REPORTS).filter((name) => entered[name]);
    if (!chosen.length) throw new Error("Choose at least one report.");
    return chosen;
  },
};
const systemLines = lines(
  "patient_systems",
  "Systems of patient IDs",
  "A line for each issuer: ISSUER=URI. With no issuer: =URI.",
);
const systems = {
  ...systemLines,
  draw: (saved = {}) =>
    systemLines.draw(
      Object.entries(saved)
        .map((pair) => pair.join("="))
        .join("\n"),
    ),
  read: (entered) =>
    Object.fromEntries(
      (entered.patient_systems?.split(/\s*\n\s*/) ?? []).map((line) => {
        const [, issuer, system] = line.match(/^(.*?)\s*=\s*(.+)$/) ?? [];
        if (!system) throw new Error("Write each system as ISSUER=URI.");
        return [issuer, system];
      }),
    ),
};
const required = { required: true };
const listener = [
  text("host", "Host", required),
  text("port", "Port", { type: "number", min: 1, max: 65535, ...required }),
];
const url = (label) => wide(text("url", label, { type: "url", ...required }));
const login = [
  text("username", "User name"),
  secret("password", "Password"),
  wide(secret("token", "Or a bearer token")),
];
const tls = flag("tls", "Use TLS");
const uploads = flag("uploads", "Also send the results of uploads");
const filters = [flag("only_confirmed", "Only confirmed results"), flag("only_referrals", "Only referrals")];
const authority = lines(
  "ca_pem",
  "Certificate authority",
  "Only for a private one: its certificate, in PEM form.",
);

const FIELDS = {
  cstore: [...listener, text("ae_title", "AE title", { maxlength: 16, ...required }), reports, uploads, tls],
  stow: [url("DICOMweb address"), ...login, reports, uploads],
  hl7: [
    ...listener,
    text("receiving_application", "Receiving application"),
    text("receiving_facility", "Receiving facility"),
    text("sending_facility", "Sending facility"),
    flag("pdf", "Include the PDF"),
    uploads,
    tls,
  ],
  fhir: [url("FHIR base address"), ...login, systems, flag("pdf", "Include the PDF", true), uploads],
  webhook: [url("Address"), wide(secret("secret", "Signing secret", { minlength: 16, ...required }))],
};
const fieldsOf = (type) => [...FIELDS[type], ...filters, authority];

/** Add a destination, or with `name` change one of `known`. Resolves with whether it was saved. */
export function editDestination(api, known, name) {
  const saved = name ? known[name] : {};
  const holder = h("div.fields.destination");
  const draw = (type) =>
    fill(
      holder,
      fieldsOf(type).map((one) => h("div", { class: one.wide && "whole" }, one.draw(saved[one.name]))),
    );
  const type = select("type", Object.entries(TYPES));
  type.onchange = () => draw(type.value);
  draw(saved.type ?? type.value);
  return ask({
    title: name ?? "Add a destination",
    content: [!name && h("div.fields", nameField(), field("Type", type)), holder],
    action: "Save",
    onSubmit(entered) {
      if (!name && Object.hasOwn(known, entered.name))
        throw new Error("A destination has this name already.");
      const chosen = saved.type ?? entered.type;
      const read = fieldsOf(chosen).map((one) => [one.name, one.read(entered)]);
      return api.put(`destinations/${name ?? entered.name}`, {
        ...saved,
        type: chosen,
        ...Object.fromEntries(read),
      });
    },
  });
}
