// One side's card: a close-up of its cortex, the histogram of its widths, and what a reviewer can do about it.

import { button, card, empty } from "../controls.js";
import { h } from "../dom.js";
import { mm } from "../format.js";
import { withKey } from "../shortcuts.js";
import { inPageWords } from "../wording.js";
import { useCaliper } from "./caliper.js";
import { closeUp } from "./close-up.js";
import { erosionBadge } from "./erosion.js";
import { histogram } from "./histogram.js";
import { mendMargins } from "./mending.js";

const BY_HAND = { margins: "Mended by hand", caliper: "Measured by caliper" };
const MENDING_KEYS = { right: "M", left: "N" };

function tools(study, name, editor) {
  const { analysis, edit, reanalyse } = study;
  const { result, edits, options } = analysis;
  const side = result.sides[name];
  const tool = (label, action) =>
    Object.assign(button(label, action, { look: "link" }), { ariaLabel: `${label}, ${name} side` });
  const isDropped = edits?.dropped_side === name;
  const byHand = isDropped ? "dropped_side" : BY_HAND[side?.measured_by] && `${side.measured_by}_${name}`;
  const isMoved = options[`site_${name}`] || options[`roi_${name}`];
  return h(
    "div.samples",
    edit && [
      side?.lower_margin.length > 1 &&
        withKey(
          MENDING_KEYS[name],
          tool("Mend a margin", () => mendMargins(study, editor, name)),
        ),
      tool("Caliper", () => useCaliper(study, editor, name)),
      result.sides.right && result.sides.left && tool("Leave out", () => edit({ dropped_side: name })),
      byHand && tool(isDropped ? "Use again" : "Back to automatic", () => edit({ [byHand]: null })),
    ],
    reanalyse &&
      isMoved &&
      tool("Site back to automatic", () => reanalyse({ [`site_${name}`]: null, [`roi_${name}`]: null })),
  );
}

export function sideCard(study, name, { url, range, editor, zoomTo }) {
  const { result, automatic, edits } = study.analysis;
  const [title, side, own] = [`Patient's ${name}`, result.sides[name], automatic?.sides[name]];
  const software = own ? `The software measured ${mm(own.mcw_mm)}.` : "The software could not measure it.";
  if (!side) {
    const warning = result.warnings.find(({ code }) => code === "one_side_only");
    const why =
      edits?.dropped_side === name
        ? empty("cross", "Left out by the reviewer", software)
        : empty("cross", "Not measured", warning && inPageWords(warning));
    return card(title, null, why, tools(study, name, editor));
  }
  const byHand = BY_HAND[side.measured_by];
  const opening = {
    type: "button",
    "aria-label": `Close-up of the ${name} side. Show it in the radiograph.`,
    onclick: () => zoomTo(side),
  };
  return card(
    title,
    h("div.row", erosionBadge(side), h("strong.figure", mm(side.mcw_mm))),
    h("button.close-up", opening, closeUp(side, url, result, byHand && own)),
    tools(study, name, editor),
    byHand &&
      h(
        "p",
        h("strong", `${byHand}. `),
        h("span.muted", software, own && " Its margins are the white dashes."),
      ),
    side.graded_outline.length > 0 && h("small", "Erosion is graded inside the pink outline."),
    side.hac.total > 1 && histogram(side, range),
  );
}
