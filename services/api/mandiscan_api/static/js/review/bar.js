// The bar under a result, where it is signed and the next one is opened.

import { button, field, note, toast } from "../controls.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { capital, joined, mm, moment, signer, studyTitle } from "../format.js";
import { icon } from "../icons.js";
import { badge, onlyRiskAdvisesDxa } from "../outcomes.js";
import { may } from "../roles.js";
import { shortcutsButton, withKey } from "../shortcuts.js";
import { cautionList } from "../study/cards.js";
import { unlessReplaced } from "../study/changes.js";

const DECISIONS = {
  confirmed: {
    action: "Confirm",
    look: "primary",
    effect: "The report is signed, and replaces the unsigned one wherever it was sent.",
  },
  rejected: {
    action: "Reject",
    look: "danger",
    effect: "The report is withdrawn wherever it was sent. It then says nothing about the patient's bone.",
  },
};

const UNNAMED =
  "Your key has no name, so the report cannot name you. Ask your administrator for one that has.";

async function decide({ api, me, analysis, place, open, refresh }, decision) {
  const { action, look, effect } = DECISIONS[decision];
  const { id, result } = analysis;
  let review;
  await ask({
    title: `${action} this result?`,
    content: [
      h(
        "div.row",
        h("strong", joined(studyTitle(analysis), result?.mcw && mm(result.mcw.mm))),
        h("span.end", badge({ ...analysis, review: null })),
      ),
      onlyRiskAdvisesDxa(result) && h("p", result.wordings.clinical_risk),
      analysis.conflicts.length > 0 &&
        note("refer", "alert", "This image is also filed under another patient."),
      decision === "confirmed" && result?.warnings.length > 0 && cautionList(result.warnings),
      h("p.muted", result ? effect : "The case leaves the worklist. The patient has not been screened."),
      field(
        "Note (optional)",
        h("input", { name: "note", maxlength: 1000 }),
        me.name ? `Recorded under the name ${me.name}.` : UNNAMED,
      ),
    ],
    action,
    look,
    onSubmit: async (entered) =>
      (review = await unlessReplaced(() => api.post(`analyses/${id}/reviews`, { decision, ...entered }))),
  });
  if (!review) return;
  const done = `${capital(decision)}: ${studyTitle(analysis)}`;
  if (place.href !== "#worklist" || place.at < 0) {
    toast(done);
    await refresh();
    return document.querySelector(".review-bar p").focus();
  }
  const waits = decision === "confirmed" && result?.diagnosis.refer && !analysis.follow_up;
  toast(waits ? `${done}. Write the letter from “Referred and waiting”.` : done);
  if (place.next) open(place.next);
  else location.hash = place.href;
}

function state({ review }) {
  if (!review) return [icon("clock"), h("p", { tabindex: -1 }, h("strong", "Not reviewed yet"))];
  const { decision, reviewer, reviewed_at } = review;
  return [
    icon(decision === "confirmed" ? "check" : "cross"),
    h(
      "p",
      { tabindex: -1 },
      h("strong", `${capital(decision)} by ${signer(reviewer)}`),
      h("small", joined(moment(reviewed_at), review.note)),
    ),
  ];
}

function stepper({ place: { at, total, previous, next }, open }) {
  function step(label, key, glyph, to) {
    const control = button(label, () => open(to), { icon: glyph, iconOnly: true });
    control.disabled = !to;
    return withKey(key, control);
  }
  return (
    total > 1 &&
    h(
      "div.row.steps-through",
      step("Previous study", "K", "back", previous),
      `${at + 1} of ${total}`,
      step("Next study", "J", "forward", next),
    )
  );
}

export function reviewBar(study) {
  const { me, analysis } = study;
  const { review, current } = analysis;
  if (!current && !review) return null;
  const choice = (key, decision, look) =>
    review?.decision !== decision &&
    withKey(
      key,
      button(DECISIONS[decision].action, () => decide(study, decision), { look }),
    );
  return h(
    "section.review-bar",
    { "aria-label": "Review", class: review?.decision },
    h("div.state", state(analysis)),
    stepper(study),
    h(
      "div.row",
      me && shortcutsButton(),
      current &&
        may(me, "review") && [
          choice("R", "rejected"),
          choice("C", "confirmed", review ? "plain" : "primary"),
        ],
    ),
  );
}
