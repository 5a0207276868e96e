// Where the clinic's reports go.

import { button, empty, note } from "../controls.js";
import { ask } from "../dialog.js";
import { fill, h } from "../dom.js";
import { joined } from "../format.js";
import { table } from "../table.js";
import { editDestination, TYPES } from "./destination-form.js";
import { heading } from "./heading.js";

export async function destinations({ api }, redraw) {
  const known = await api.get("destinations");
  const ifDone = (done) => done && redraw();
  const edit = (name) => editDestination(api, known, name).then(ifDone);

  async function test({ name, outcome }) {
    fill(outcome);
    const { ok, detail } = await api.post(`destinations/${name}/tests`);
    fill(outcome, note(ok ? "clear" : "problem", ok ? "check" : "alert", detail));
  }

  const remove = (name) =>
    ask({
      title: "Remove this destination?",
      content: h("p", h("strong", name), " gets no more reports, and those that wait for it are cancelled."),
      action: "Remove",
      look: "danger",
      onSubmit: () => api.remove(`destinations/${name}`),
    }).then(ifDone);

  const rows = Object.entries(known).map(([name, one]) => ({
    ...one,
    name,
    outcome: h("div", { role: "status" }),
  }));
  const address = (row) => row.url ?? joined(`${row.host}:${row.port}`, row.ae_title);
  const actions = (row) =>
    h(
      "div.row",
      button("Test", () => test(row)),
      button("Edit", () => edit(row.name), { icon: "edit", iconOnly: true }),
      button("Remove", () => remove(row.name), { icon: "trash", iconOnly: true }),
    );
  const columns = [
    {
      title: "Destination",
      cell: (row) => [h("strong", row.name), h("small", joined(TYPES[row.type], address(row))), row.outcome],
    },
    { title: "Actions", unseen: true, cell: actions },
  ];
  const none = empty("link", "No destinations", "Reports stay in Mandiscan until you add one.");
  return [
    heading(
      "Destinations",
      "The PACS, health records and webhooks that get reports. A test sends no patient's data.",
      button("Add a destination", () => edit(), { icon: "plus", look: "primary" }),
    ),
    h("section.card.listing", rows.length ? table(columns, rows) : none),
  ];
}
