// The reports that a destination has not taken.

import { button, empty, toast } from "../controls.js";
import { h } from "../dom.js";
import { count, joined, moment, studyTitle } from "../format.js";
import { heading } from "./heading.js";
import { paged } from "./paged.js";

export async function deliveries({ api }, redraw) {
  async function retry({ id }) {
    await api.post(`analyses/${id}/deliveries`);
    toast("Trying again. It returns to this list if it fails.");
    await redraw();
  }
  const isFailing = ({ state, error }) => error && (state === "pending" || state === "failed");
  const cause = ({ destination, state, attempts, error }) => [
    h("p", h("strong", destination), ": ", error),
    h("small", joined(count(attempts, "attempt"), state === "failed" ? "given up" : "still trying")),
  ];
  const columns = [
    {
      title: "Study",
      cell: (one) => [
        h("a", { href: `#analysis=${one.id}` }, studyTitle(one)),
        h("small", moment(one.created_at)),
      ],
    },
    { title: "Cause", cell: (one) => one.deliveries.filter(isFailing).map(cause) },
    {
      title: "Actions",
      unseen: true,
      cell: (one) =>
        h(
          "div.row",
          button("Try now", () => retry(one)),
        ),
    },
  ];
  const page = (cursor) => api.get("analyses", { failing_delivery: true, current: "all", cursor });
  return [
    heading("Failed deliveries", "Each is tried again by itself, about every minute, for a week."),
    h(
      "section.card.listing",
      await paged(
        page,
        columns,
        empty("check", "None has failed", "No destination has refused or missed a report."),
      ),
    ),
  ];
}
