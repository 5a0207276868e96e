// The bar at the top of every view.

import { button } from "./controls.js";
import { h } from "./dom.js";
import { joined } from "./format.js";
import { may, ROLES } from "./roles.js";

export const brand = () =>
  h(
    "div.brand",
    h("img", { src: "static/logo.svg", alt: "", width: 28, height: 28 }),
    h("span", "Mandiscan"),
  );

export function topBar(me, section, signOut) {
  if (!me) return [brand(), h("span.muted.end", "Shared result")];
  const link = (name, href, label) => h("a", { href, "aria-current": name === section && "page" }, label);
  return [
    brand(),
    h(
      "nav",
      link("studies", "#", "Studies"),
      may(me, "readAll") && [
        link("worklist", "#worklist", "Worklist"),
        link("figures", "#figures", "Figures"),
        link("archive", "#archive", "Archive"),
      ],
      link("units", "#units", "Units"),
      may(me, "administer") && link("settings", "#settings", "Settings"),
      h("a.roomy-only", { href: "docs" }, "API"),
    ),
    h(
      "div.row.end",
      h(
        "span.muted",
        joined(me.kind === "person" && me.name, me.clinic !== "default" && me.clinic, ROLES[me.role]),
      ),
      button("Sign out", signOut, { look: "link" }),
    ),
  ];
}
