// A scan's result: its viewer, beside the regions and how much of the jaw was examined.

import { card, facts } from "../controls.js";
import { h } from "../dom.js";
import { capital, count, interval, joined, mm } from "../format.js";
import { icon } from "../icons.js";
import { scanViewer } from "./viewer.js";

const TYPES = { sclerotic: "Sclerotic (dense)", lytic: "Lytic (dark)" };

function examinedCard({ coverage, slices_analysed, scale, mcw, cortex_share }) {
  return card(
    "What was examined",
    null,
    facts([
      ["Mandibular body", `About ${Math.round(coverage.share * 100)}%`],
      ["Source slices", `${slices_analysed}, with pixels of ${mm(scale.mm_per_px)}`],
      ["Cortical width", mcw ? `${mm(mcw.mm)} (${interval(mcw.interval_mm)})` : "Not measured"],
      ["Cortex's share", cortex_share != null && `${Math.round(cortex_share * 100)}% of the bone`],
    ]),
  );
}

export function parts(study) {
  const { result } = study.analysis;
  const viewer = scanViewer(study, goTo);

  const buttons = result.regions.map((region, at) => {
    const size = joined(
      capital(region.place),
      `${mm(region.length_mm, 0)} long`,
      `score ${region.score.toFixed(2)}`,
      region.cortical_breach && "cortex breached",
    );
    const words = h("span.words", h("strong", `${TYPES[region.type]}, ${region.side}`), h("small", size));
    return h(
      "button",
      { type: "button", onclick: () => goTo(at) },
      h("b", `${at + 1}`),
      words,
      icon("forward"),
    );
  });

  function goTo(number) {
    buttons.forEach((button, at) => (button.ariaCurrent = at === number ? "true" : null));
    viewer.then(
      (shown) => shown.goTo(number),
      () => {},
    ); // a viewer that failed says so in its own place
  }

  const regions =
    buttons.length &&
    card(
      `${count(buttons.length, "region")} to review`,
      null,
      h(
        "ol.regions",
        buttons.map((button) => h("li", button)),
      ),
    );
  return { findings: regions, about: examinedCard(result), pictures: viewer.then(({ element }) => element) };
}
