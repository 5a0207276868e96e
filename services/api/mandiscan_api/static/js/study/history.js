// Notes that tie an analysis to the ones before and after it.

import { describeCalibration, NO_SCALE } from "../calibration.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";

const WORDS = {
  site_right: "right site moved",
  site_left: "left site moved",
  roi_right: "right region changed",
  roi_left: "left region changed",
  patient_id: "patient ID changed",
  patient_name: "name changed",
};

function changes({ changed, options, result }) {
  const scale = describeCalibration(options);
  const describe = ({ option: name, before, after }) => {
    if (name in NO_SCALE) return scale ? `scale set to ${scale}` : "entered scale removed";
    const words = name.replaceAll("_", " ");
    if (after === null) return `${words} removed`;
    return WORDS[name] ?? `${words} ${before === null ? "set" : `changed from ${before}`} to ${after}`;
  };
  const unchanged = result?.scale.unit ? `with the scale saved for ${result.scale.unit.name}` : "no option changed";
  return [...new Set(changed.map(describe))].join("; ") || unchanged;
}

export function history({ me, analysis }) {
  const { rerun_of, supersedes, superseded_by } = analysis;
  const note = (tone, glyph, text, id, label) =>
    h(`div.note.${tone}`, icon(glyph), h("p", text), me && h("a", { href: `#analysis=${id}` }, label));
  const earlier = rerun_of
    ? `Analysed again: ${changes(analysis)}.`
    : "This replaces an earlier result, since the PACS sent more or corrected images.";
  return [
    superseded_by &&
      note("unsure", "alert", "A newer result replaces this one.", superseded_by, "Open the newer result"),
    (rerun_of ?? supersedes) &&
      note("earlier", "history", earlier, rerun_of ?? supersedes, "Open the earlier result"),
  ];
}
