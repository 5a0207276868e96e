// The archives that may be screened.

import { button, card, checkbox, field, nameField, select } from "../controls.js";
import { ask } from "../dialog.js";
import { fill, h } from "../dom.js";
import { joined } from "../format.js";
import { table } from "../table.js";

const PROTOCOLS = { dicomweb: "DICOMweb", get: "C-FIND and C-GET", move: "C-FIND and C-MOVE" };

const protocolOf = (source) => source.retrieve ?? source.type;

function addressFields(protocol, source) {
  const input = (name, attributes) =>
    h("input", { name, value: source[name], required: true, ...attributes });
  if (protocol !== "dicomweb")
    return [
      h(
        "div.fields",
        field("Host", input("host")),
        field("Port", input("port", { type: "number", min: 1, max: 65535 })),
        field("AE title", input("ae_title", { maxlength: 16 })),
      ),
      checkbox("Use TLS", { name: "tls", checked: source.tls }),
    ];
  // The service never gives a secret back, so one that is set must be entered again.
  const secret = (name) =>
    input(name, {
      type: "password",
      value: null,
      required: Boolean(source[name]),
      autocomplete: "new-password",
    });
  return [
    field("Address", input("url", { type: "url", placeholder: "https://pacs.example/dicom-web" })),
    h(
      "div.fields",
      field("User name", input("username", { required: false })),
      field("Password", secret("password")),
      field("Or a token", secret("token")),
    ),
  ];
}

function edit(api, known, name, source = {}) {
  const protocol = select("protocol", Object.entries(PROTOCOLS), protocolOf(source));
  const address = h("div.address");
  protocol.onchange = () => fill(address, addressFields(protocol.value, source));
  protocol.onchange();
  const minutes = {
    name: "minutes",
    type: "number",
    min: 1,
    step: "any",
    value: source.check?.every_minutes,
  };
  return ask({
    title: name ?? "Add an archive",
    content: [
      h("div.fields", !name && nameField(), field("Protocol", protocol)),
      address,
      field(
        "Minutes between checks",
        h("input", { ...minutes, placeholder: "No checks" }),
        "A check analyses recent studies that were never forwarded.",
      ),
      checkbox("Send the reports of those studies", { name: "deliver", checked: source.check?.deliver }),
    ],
    action: "Save",
    onSubmit({ name: newName, protocol, minutes, deliver, ...entered }) {
      if (newName && Object.hasOwn(known, newName)) throw new Error("An archive has this name already.");
      return api.put(`sources/${name ?? newName}`, {
        ...(protocol === "dicomweb" ? { type: protocol } : { type: "dimse", retrieve: protocol }),
        ...entered,
        at_once: source.at_once,
        ca_pem: source.ca_pem,
        check: minutes && { ...source.check, every_minutes: minutes, deliver: Boolean(deliver) },
      });
    },
  });
}

export function sourcesCard(api, sources, onChange) {
  const ifChanged = (changed) => changed && onChange();
  const remove = (name) =>
    ask({
      title: "Remove this archive?",
      content: h(
        "p",
        "Results from ",
        h("strong", name),
        " stay, but images that were not kept can no longer be shown.",
      ),
      action: "Remove",
      look: "danger",
      onSubmit: () => api.remove(`sources/${name}`),
    }).then(ifChanged);
  const about = ([name, source]) => [
    h("strong", name),
    h(
      "small",
      joined(
        PROTOCOLS[protocolOf(source)],
        source.url ?? `${source.ae_title} at ${source.host}:${source.port}`,
        source.check && `checked every ${source.check.every_minutes} min`,
      ),
    ),
  ];
  const actions = ([name, source]) =>
    h(
      "div.row",
      button(`Edit ${name}`, () => edit(api, sources, name, source).then(ifChanged), {
        icon: "edit",
        iconOnly: true,
      }),
      button(`Remove ${name}`, () => remove(name), { icon: "trash", iconOnly: true }),
    );
  const columns = [
    { title: "Archive", cell: about },
    { title: "Actions", unseen: true, cell: actions },
  ];
  const all = Object.entries(sources);
  return card(
    "Archives",
    button("Add an archive", () => edit(api, sources).then(ifChanged), { icon: "plus" }),
    all.length
      ? table(columns, all)
      : h("p.muted", "An archive is a PACS that Mandiscan may query and retrieve from."),
  );
}
