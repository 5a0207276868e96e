// What becomes of the patient: the letters, the referral and the DXA's result.

import { button, card, decimal, facts, field, note, segments, toast } from "../controls.js";
import { ask } from "../dialog.js";
import { fill, h } from "../dom.js";
import { day, joined, moment, signer, tScore } from "../format.js";
import { followUpWords, stands } from "../outcomes.js";
import { may } from "../roles.js";
import { withKey } from "../shortcuts.js";
import { download } from "../study/heading.js";

const STATES = { referred: "Referred", declined: "Declined", examined: "Examined" };
const [OSTEOPOROSIS_T, OSTEOPENIA_T] = [-2.5, -1]; // the WHO's limits

const meaning = (t) => (t <= OSTEOPOROSIS_T ? "osteoporosis" : t < OSTEOPENIA_T ? "osteopenia" : "normal");
const pathOf = ({ case_id }) => `cases/${case_id}/follow-up`;

function tScoreField(known) {
  // A phone's number pad has no minus sign. Without it, osteoporosis is recorded as dense bone.
  const input = decimal("t_score", known, {
    inputmode: "text",
    pattern: "\\s*[+\\-−–]?[0-9]*[.,]?[0-9]+\\s*",
  });
  const reading = h("output");
  function read() {
    const t = parseFloat(input.value.replace(",", ".").replace(/[−–]/, "-"));
    const doubt = t > 0 && "Above average. Is a minus sign missing?";
    reading.value = Number.isNaN(t)
      ? "The lowest of the spine and hip, such as -2.6."
      : doubt || `In the range of ${meaning(t)}.`;
  }
  input.oninput = read;
  read();
  return field("T-score", input, reading);
}

function stateFields(state, known) {
  const date = (name) => h("input", { name, type: "date", value: known[name], max: "9999-12-31" });
  if (state === "examined") return [tScoreField(known.t_score), field("Date of the DXA", date("dxa_date"))];
  return (
    state === "referred" &&
    field("Overdue after", date("due_on"), "Leave it blank for the clinic's usual time.")
  );
}

async function record({ api, analysis, refresh }) {
  const known = analysis.follow_up ?? {};
  const waitsForReferral = !known.state && analysis.result?.diagnosis.refer;
  const first = known.state === "declined" ? "declined" : waitsForReferral ? "referred" : "examined";
  const fields = h("div.fields", stateFields(first, known));
  async function remove(control) {
    await api.remove(pathOf(analysis));
    control.closest("dialog").close("done");
  }
  const saved = await ask({
    title: "Follow-up",
    content: [
      segments("state", "What became of the patient", STATES, first, (state) =>
        fill(fields, stateFields(state, known)),
      ),
      fields,
      field("Note (optional)", h("input", { name: "note", maxlength: 1000, value: known.note })),
      known.state && button("Remove this follow-up", remove, { look: "link" }),
    ],
    action: "Save",
    onSubmit: (entered) => api.put(pathOf(analysis), entered),
  });
  if (!saved) return;
  toast("Follow-up saved");
  await refresh();
  document.querySelector(".follow-up header button").focus();
}

function recorded(followUp) {
  const { t_score, dxa_date, referred_on, overdue, other_patient, recorded_by, recorded_at } = followUp;
  return [
    other_patient &&
      note(
        "unsure",
        "alert",
        "This was recorded before the patient was corrected. It counts nowhere until you save it again.",
      ),
    overdue
      ? note("refer", "clock", h("strong", followUpWords(followUp)))
      : h("p.lead", followUpWords({ ...followUp, t_score: null })),
    facts([
      ["T-score", t_score !== null && `${tScore(t_score)} (${meaning(t_score)})`],
      ["Date of the DXA", dxa_date && day(dxa_date)],
      ["Referred on", referred_on && day(referred_on)],
      ["Note", followUp.note],
      ["Recorded by", joined(signer(recorded_by), moment(recorded_at))],
    ]),
  ];
}

export function followUpCard(study) {
  const { me, analysis } = study;
  const { follow_up, current, result, review } = analysis;
  if (!me || !current) return null;
  const letter = (label, name, look) =>
    button(label, () => download(study, name), { icon: "download", look });
  const refers = stands(analysis) && result?.diagnosis.refer;
  const change =
    may(me, "review") &&
    button(follow_up ? "Update the follow-up" : "Record a follow-up", () => record(study), { look: "link" });
  const nothing = refers
    ? "No referral is recorded yet."
    : "Nothing is recorded. A DXA result counts even with no referral.";
  const element = card(
    "Follow-up",
    change && withKey("F", change),
    follow_up ? recorded(follow_up) : h("p.muted", nothing),
    h(
      "div.row",
      withKey(
        "L",
        letter("Doctor's letter", "letter.pdf", refers && review && !follow_up ? "primary" : "plain"),
      ),
      withKey("P", letter("Patient's letter", "patient-letter.pdf")),
    ),
  );
  element.classList.add("follow-up");
  return element;
}
