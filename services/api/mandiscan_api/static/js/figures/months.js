// The studies of each month as bars, split by what came of them.

import { h } from "../dom.js";
import { count, month } from "../format.js";

const MONTHS_SHOWN = 12;
const PARTS = [
  ["referrals", "Referrals", (counts) => counts.referrals],
  ["inconclusive", "Inconclusive", (counts) => counts.inconclusive],
  ["refused", "Not measured", (counts) => counts.refused],
  ["others", "Others", (counts) => counts.studies - counts.referrals - counts.inconclusive - counts.refused],
];

/** The twelve months up to the last with a study. The table beside it says the same to a screen reader. */
export function monthChart(months) {
  const [year, last] = months.at(-1).month.split("-").map(Number);
  const shown = Array.from({ length: MONTHS_SHOWN }, (_, at) => {
    const name = new Date(Date.UTC(year, last - MONTHS_SHOWN + at)).toISOString().slice(0, 7);
    return months.find((one) => one.month === name) ?? { month: name, studies: 0 };
  });
  const most = Math.max(...shown.map(({ studies }) => studies));
  const bar = (counts) =>
    h(
      "div",
      { title: `${month(counts.month)}: ${count(counts.studies, "study", "studies")}` },
      counts.studies > 0 && [
        h("small", counts.studies.toLocaleString()),
        PARTS.toReversed().map(([look, , of]) =>
          h(`i.${look}`, { style: { height: `${(130 * of(counts)) / most}px` } }),
        ),
      ],
      h("small", month(counts.month, { month: "short" })),
    );
  return h(
    "figure.months",
    { "aria-hidden": "true" },
    h("div.bars", shown.map(bar)),
    h(
      "figcaption.legend",
      PARTS.map(([look, name]) => h("span", h(`i.${look}`), name)),
    ),
  );
}
