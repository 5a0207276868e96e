// What ties an analysis to the ones before and after it.

import { describeCalibration, NO_SCALE } from "../calibration.js";
import { card, note } from "../controls.js";
import { h } from "../dom.js";
import { capital, count, joined, mm, moment, SEXES, signer, SOURCES } from "../format.js";
import { outcome } from "../outcomes.js";

const DETAILS = {
  age: "age",
  sex: "sex",
  weight_kg: "weight",
  antiresorptive: "antiresorptives",
  model: "model",
};
const VALUES = { ...SEXES, true: "yes", false: "no" };
// What was set, and what was taken back, on one side.
const OF_A_SIDE = {
  site: ["site moved", "site set back to automatic"],
  roi: ["measured stretch changed", "measured stretch set back to automatic"],
  margins: ["margin mended", "mended margin removed"],
  caliper: ["side measured by caliper", "caliper removed"],
};
const OTHERS = {
  patient_id: () => "patient ID changed",
  patient_issuer: () => "issuer of the patient ID changed",
  patient_name: () => "name changed",
  accession_number: () => "accession number changed",
  birth_date: () => "date of birth changed",
  study_uid: () => "moved to another study in the PACS",
  file_count: (after, before) => `${after} files instead of ${before}`,
  pixels: () => "the image changed",
  saved_scale: (after) => `${after ? "with" : "without"} the scale saved for the unit`,
  release: (after) => `measured by Mandiscan ${after}`,
  reference: () => "reference changed",
  kind: () => "kind of study changed",
  method: (after) => (after === "paper" ? "measured by the paper's method" : "measured by the usual method"),
  not_known: (after) =>
    after?.length ? `not known: ${after.map((name) => DETAILS[name]).join(", ")}` : null,
  dropped_side: (after, before) => (after ? `${after} side left out` : `${before} side used again`),
  erosion_grade: (after) => (after ? `erosion graded ${after}` : "erosion set back to automatic"),
  dismissed_regions: (after) =>
    after?.length ? `${count(after.length, "region")} dismissed` : "every region restored",
};

function describe({ option, before, after }, options) {
  if (option in NO_SCALE) {
    const scale = describeCalibration(options);
    return scale ? `scale set to ${scale}` : "entered scale removed";
  }
  const [, what, side] = option.match(/^(\w+)_(right|left)$/) ?? [];
  if (OF_A_SIDE[what]) return `${side} ${OF_A_SIDE[what][after ? 0 : 1]}`;
  if (OTHERS[option]) return OTHERS[option](after, before);
  const name = DETAILS[option] ?? option.replaceAll("_", " ");
  const [from, to] = [before, after].map((value) => VALUES[value]?.toLowerCase() ?? value);
  return after === null
    ? `${name} removed`
    : `${name} ${before === null ? "set" : `changed from ${from}`} to ${to}`;
}

/** Empty if nothing changed, and behind a link if the patient did. */
function changes({ changed, options }) {
  const said = changed.map((change) => describe(change, options)).filter(Boolean);
  return [...new Set(said)].join("; ");
}

export function historyNotes({ me, analysis }) {
  const { current, rerun_of, supersedes, superseded_by, held, withdrawal } = analysis;
  const link = (id, label) => me && id && h("a", { href: `#analysis=${id}` }, label);
  const how = rerun_of ? "Analysed again" : "The PACS sent this study again";
  const earlier = `${[how, changes(analysis)].filter(Boolean).join(": ")}.`;
  const fate =
    superseded_by && !held ? "A newer result replaces this one." : "This correction was not taken up.";
  const unused = `${withdrawal?.detail ?? fate} Do not act on it.`;
  return [
    !current && note("unsure", "alert", h("strong", unused), link(superseded_by, "Open the newer result")),
    (rerun_of ?? supersedes) &&
      note("earlier", "history", earlier, link(rerun_of ?? supersedes, "Open the earlier result")),
  ];
}

/** Every revision and review of the case, newest first. There is no card for a lone result. */
export async function historyCard({ api, analysis }) {
  const [{ revisions }, reviews] = await Promise.all([
    api.get(`cases/${analysis.case_id}`),
    api.get(`analyses/${analysis.id}/reviews`),
  ]);
  if (revisions.length + reviews.items.length < 2) return null;

  function revisionEntry(one) {
    const what = capital(changes(one) || SOURCES[one.source]);
    const isShown = one.id === analysis.id;
    const standing = one.current
      ? "stands"
      : one.withdrawal
        ? "withdrawn"
        : one.superseded_by && !one.held
          ? "replaced"
          : "not taken up";
    return h(
      "li",
      { "aria-current": isShown && "true" },
      isShown ? h("strong", what) : h("a", { href: `#analysis=${one.id}` }, what),
      h("small", joined(outcome(one).short, one.result?.mcw && mm(one.result.mcw.mm), standing)),
      h("small", moment(one.created_at)),
    );
  }
  const reviewEntry = ({ decision, reviewer, reviewed_at, note: text }) =>
    h(
      "li",
      `${capital(decision)} by ${signer(reviewer)}`,
      text && h("q", text),
      h("small", moment(reviewed_at)),
    );
  const entries = revisions.map((one) => [
    reviews.items.filter(({ analysis_id }) => analysis_id === one.id).map(reviewEntry),
    revisionEntry(one),
  ]);
  return card("History", null, h("ol.timeline", entries));
}
