// Lets a reviewer dismiss a scan's region, and bring it back.

import { button, card } from "../controls.js";
import { h } from "../dom.js";
import { capital, mm } from "../format.js";

const dismissedIn = ({ edits }) => edits?.dismissed_regions ?? [];

/** The button for the region that is shown at index `at`. Edits number the software's own regions, from 1. */
export function dismissal({ analysis, edit }, at) {
  if (!edit) return null;
  const dismissed = dismissedIn(analysis);
  const numbers = (analysis.automatic ?? analysis.result).regions.map((_, index) => index + 1);
  const number = numbers.filter((one) => !dismissed.includes(one))[at];
  const dismiss = () => edit({ dismissed_regions: [...dismissed, number] });
  return Object.assign(button("Dismiss", dismiss, { look: "link" }), {
    ariaLabel: `Dismiss region ${at + 1}`,
  });
}

export function dismissedCard({ analysis, edit }) {
  const dismissed = dismissedIn(analysis);
  function entry(number) {
    const { type, side, place, length_mm } = analysis.automatic.regions[number - 1];
    const restore = () => edit({ dismissed_regions: dismissed.filter((one) => one !== number) });
    return h(
      "li.row",
      `${capital(type)}, ${side} ${place} area, ${mm(length_mm, 0)}`,
      edit && h("span.end", button("Restore", restore, { look: "link" })),
    );
  }
  return dismissed.length > 0 && card("Dismissed by the reviewer", null, h("ul", dismissed.map(entry)));
}
