// The administrator's screens. The address names one, as in #settings=keys.

import { empty } from "../controls.js";
import { h } from "../dom.js";
import { may } from "../roles.js";
import { audit } from "../settings/audit.js";
import { clinic } from "../settings/clinic.js";
import { deliveries } from "../settings/deliveries.js";
import { destinations } from "../settings/destinations.js";
import { keys } from "../settings/keys.js";
import { skipped } from "../settings/skipped.js";

// Each takes the context and a function that draws it again, and resolves with its content.
const TABS = new Map([
  ["clinic", ["Clinic", clinic]],
  ["keys", ["Keys", keys]],
  ["destinations", ["Destinations", destinations]],
  ["deliveries", ["Failed deliveries", deliveries]],
  ["skipped", ["Skipped instances", skipped]],
  ["audit", ["Audit trail", audit]],
]);

export async function settings(context) {
  if (!may(context.me, "administer"))
    return context.show(h("section.card", empty("info", "For administrators", "Your role has no settings.")));
  const named = new URLSearchParams(location.hash.slice(1)).get("settings");
  const chosen = TABS.has(named) ? named : "clinic";
  const content = await TABS.get(chosen)[1](context, () => settings(context).catch(context.fail));
  const link = ([name, [title]]) =>
    h("a", { href: `#settings=${name}`, "aria-current": name === chosen && "page" }, title);
  context.show(
    h("h1", "Settings"),
    h(
      "div.settings",
      h("nav", { "aria-label": "Settings" }, [...TABS].map(link), h("a", { href: "#units" }, "X-ray units")),
      h("div.panel", content),
    ),
  );
}
