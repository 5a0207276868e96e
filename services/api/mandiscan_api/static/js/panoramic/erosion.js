// The Klemetti grade of erosion, and how a reviewer sets it.

import { choice } from "../controls.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";

const GRADES = {
  C1: ["clear", "C1: even margin", "The inner margin is even and sharp on both sides."],
  C2: ["middle", "C2: some erosion", "It has half-moon defects, or one to three layers of residues."],
  C3: [
    "refer",
    "C3: severe erosion",
    "The cortex is clearly porous, with heavy residues. This alone refers.",
  ],
};

export function erosionBadge({ mci, eroded }) {
  if (!mci) return h("span.badge.quiet", eroded ? "Eroded margin" : "Erosion not graded");
  const [tone, words] = GRADES[mci.grade];
  return h(`span.badge.${tone}`, { title: "Klemetti index of the cortex inside the dashed outline" }, words);
}

export function editErosion({ analysis, edit }) {
  const { edits, automatic, result } = analysis;
  const set = edits.erosion_grade ?? null;
  const own = (automatic ?? (!set && result)).mci?.grade;
  const option = (value, ...words) =>
    choice({ name: "grade", value, checked: value === (set ?? "") }, ...words);
  return ask({
    title: "Erosion of the cortex",
    content: [
      h("p.muted", "Grade the worse side, behind the mental foramen."),
      option("", "Automatic", own ? `The software gives ${own}.` : "The software gives no grade."),
      Object.entries(GRADES).map(([grade, [, name, meaning]]) => option(grade, name, meaning)),
    ],
    action: "Use this grade",
    onSubmit: ({ grade }) => grade === set || edit({ erosion_grade: grade }),
  });
}
