// How far an analysis has come.

import { fill, h } from "../dom.js";
import { icon } from "../icons.js";

const STAGES = {
  queued: "Waiting for its turn",
  reading: "Reading the images",
  measuring: "Finding and measuring the jaw",
};

export function progressCard() {
  const [bar, steps] = [h("progress", { "aria-label": "Analysis" }), h("ol.steps")];
  function update({ status, progress }) {
    const names = Object.keys(STAGES);
    const now = status === "queued" ? 0 : Math.max(names.indexOf(progress?.stage), 1);
    bar.value = (now + (progress?.share ?? 0)) / names.length;
    const step = (label, at) =>
      h(
        "li",
        { class: at < now && "done", "aria-current": at === now && "step" },
        icon(at < now ? "check" : "clock"),
        label,
      );
    fill(steps, Object.values(STAGES).map(step));
  }
  const advice = h("p.muted", "You can leave this page. The result will be in the list of studies.");
  return {
    update,
    element: h("section.card.alone", { role: "status" }, h("h2", "Analysing"), bar, steps, advice),
  };
}
