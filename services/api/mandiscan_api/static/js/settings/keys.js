// The clinic's API keys.

import { button, empty, field, select, toast } from "../controls.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { joined, moment } from "../format.js";
import { ROLES } from "../roles.js";
import { table } from "../table.js";
import { heading } from "./heading.js";

const DAY_MS = 86_400_000;
const LIFETIMES = [
  ["30", "In 30 days"],
  ["90", "In 90 days"],
  ["365", "In a year"],
  ["", "Never"],
];
const RIGHTS =
  "Own uploads: for a PACS or a unit. Read only: sees every study. Staff: also uploads and reviews. " +
  "Administrator: also deletes and changes settings.";

export async function keys({ api, me }, redraw) {
  const { items } = await api.get("keys");

  async function create() {
    let made;
    await ask({
      title: "Make a key",
      content: [
        field("Who or what will use it", h("input", { name: "name", required: true, maxlength: 100 })),
        field("Role", select("role", Object.entries(ROLES), "staff"), RIGHTS),
        field("Expires", select("days", LIFETIMES, "365")),
      ],
      action: "Make key",
      async onSubmit({ name, role, days }) {
        made = await api.post("keys", {
          name,
          role,
          expires_at: days && new Date(Date.now() + days * DAY_MS),
        });
      },
    });
    if (!made) return;
    await redraw();
    await showOnce(made);
  }

  const revoke = (key) =>
    ask({
      title: "Revoke this key?",
      content: h("p", h("strong", key.name || key.id), " and the links that it made stop working at once."),
      action: "Revoke",
      look: "danger",
      onSubmit: () => api.remove(`keys/${key.id}`),
    }).then((done) => done && redraw());

  const mayRevoke = (key) => key.id !== me.id && key.created_at; // the operator's own has no date
  const columns = [
    {
      title: "Key",
      cell: (key) => [
        h("strong", key.name || "No name"),
        h("small", joined(key.id, key.id === me.id && "in use here")),
      ],
    },
    { title: "Role", cell: (key) => ROLES[key.role] },
    { title: "Made", look: "wide-only", cell: (key) => key.created_at && moment(key.created_at) },
    { title: "Expiry", cell: expiry },
    {
      title: "Actions",
      unseen: true,
      cell: (key) =>
        mayRevoke(key) &&
        h(
          "div.row",
          button("Revoke", () => revoke(key)),
        ),
    },
  ];
  return [
    heading(
      "Keys",
      "Give each person and each system its own key, so that the audit trail can tell them apart.",
      button("Make a key", create, { icon: "plus", look: "primary" }),
    ),
    h(
      "section.card.listing",
      items.length ? table(columns, items) : empty("link", "No keys", "A PACS or a script needs one."),
    ),
  ];
}

function expiry({ expires_at }) {
  if (!expires_at) return h("span.muted", "Never expires");
  const leftMs = new Date(expires_at) - Date.now();
  if (leftMs > 14 * DAY_MS) return `Expires ${moment(expires_at)}`;
  return [
    h(`span.badge.${leftMs > 0 ? "unsure" : "quiet"}`, leftMs > 0 ? "Expires soon" : "Expired"),
    h("small", moment(expires_at)),
  ];
}

function showOnce({ name, secret }) {
  const shown = h("input", { value: secret, readonly: true, onfocus: () => shown.select() });
  // The clipboard is offered to secure pages only. Elsewhere the key is selected, to be copied by hand.
  const copy = () => navigator.clipboard?.writeText(secret).then(() => toast("Copied"));
  return ask({
    title: "Copy the key now",
    content: field(`The key of ${name}`, shown, "It cannot be shown again."),
    action: navigator.clipboard ? "Copy and close" : "Done",
    cancel: "Close",
    onSubmit: copy,
  });
}
