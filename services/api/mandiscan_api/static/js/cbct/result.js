// A scan's result: its viewer, beside the regions and how much of the jaw was examined.

import { card, facts } from "../controls.js";
import { h } from "../dom.js";
import { count, joined } from "../format.js";
import { icon } from "../icons.js";
import { dismissal, dismissedCard } from "../review/regions.js";
import { mainRows, ofRegion } from "../study/measurements.js";
import { scanViewer } from "./viewer.js";

const TYPES = { sclerotic: "Sclerotic (dense)", lytic: "Lytic (dark)" };

export function parts(study) {
  const { result } = study.analysis;
  const viewer = scanViewer(study, goTo);

  const buttons = result.regions.map((region, at) => {
    const rest = ofRegion(result, at + 1).filter(({ code }) => code !== "region_type");
    const size = joined(...rest.map(({ name, text }) => `${name}: ${text}`));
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
        buttons.map((button, at) => h("li", button, dismissal(study, at))),
      ),
    );
  const examined = card("What was examined", null, facts(mainRows(result)));
  return {
    findings: [regions, dismissedCard(study)],
    about: examined,
    pictures: viewer.then(({ element }) => element),
  };
}
