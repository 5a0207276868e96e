// The same image under two patients. One of them is wrong, and only a person or the PACS knows which.

import { button, choice, note, toast } from "../controls.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { joined, patientLine, studyTitle } from "../format.js";
import { may } from "../roles.js";

const whose = (analysis) => joined(studyTitle(analysis), patientLine(analysis.patient));

async function settle({ api, analysis, redraw }, others) {
  const option = (value, name, effect) => choice({ name: "patient", value, required: true }, name, effect);
  const settled = await ask({
    title: "Whose image is this?",
    content: [
      h("p.muted", "Check it against the patients' records first, and correct the PACS too."),
      option("this", whose(analysis), "The other patient's result is withdrawn."),
      option("other", others.map(whose).join(", or "), "This result is withdrawn."),
      option("both", "They are the same person", "Both results stay."),
    ],
    action: "Settle",
    onSubmit: (entered) => api.post(`cases/${analysis.case_id}/settlements`, entered),
  });
  if (!settled) return;
  toast("Settled");
  await redraw();
}

export async function conflictNote(study) {
  const { api, me, analysis } = study;
  const cases = may(me, "readAll")
    ? await Promise.all(analysis.conflicts.map((id) => api.get(`cases/${id}`)))
    : [];
  const others = cases.map(({ current_id, revisions }) => revisions.find(({ id }) => id === current_id));
  return note(
    "refer",
    "alert",
    [
      h("strong", "This image is also filed under another patient. "),
      "Do not act on it until that is settled.",
    ],
    others.map((other) => h("a", { href: `#analysis=${other.id}` }, studyTitle(other))),
    may(me, "review") && button("Settle whose it is", () => settle(study, others)),
  );
}
