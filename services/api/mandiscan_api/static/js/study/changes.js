// Corrections of a result. None is lost unseen, and none withdraws a referral unasked.

import { hasEnded } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { badge } from "../outcomes.js";
import { inPageWords } from "../wording.js";

const PATIENCE_S = 50; // under the minute after which proxies give up

// In place of the replaced result, so that Back leads to the list.
const showInstead = (id) => location.replace(`#analysis=${id}`);

/** Resolves with what `request` gives, or with nothing once the user has been told that it came too late. */
export async function unlessReplaced(request) {
  try {
    return await request();
  } catch (error) {
    if (error.code !== "not_current") throw error;
    const wanted = await ask({
      title: "This result has changed meanwhile",
      content: [
        h("p", "It was corrected in another tab, by a colleague or by the PACS, after you opened it."),
        h(
          "p",
          "Your change was not saved, so nothing is overwritten. Make it again on the newest result if it is still needed.",
        ),
      ],
      action: "Open the newest result",
    });
    if (wanted) showInstead(error.currentId);
  }
}

function summary(title, analysis) {
  return h("div", h("small", title), badge(analysis), h("p", analysis.result.diagnosis.summary));
}

const agreesToWithdraw = (before, after) =>
  ask({
    title: "Withdraw the referral?",
    content: [
      h("p", "With this change the result no longer refers the patient."),
      h("div.comparison", summary("Now", before), summary("With the change", after)),
      h("p.muted", "If the referral has been passed on, tell the patient and the doctor."),
    ],
    action: "Withdraw the referral",
    cancel: "Keep the referral",
    look: "danger",
  });

/** Sends `changes` to the analysis's `reanalyses` or `edits`, and shows the new revision after `onEnded`. */
export const changer = (api, analysis, route) => (changes, onEnded) =>
  unlessReplaced(async () => {
    const query = { wait: PATIENCE_S, keep_referral: true };
    let next = await api.post(`analyses/${analysis.id}/${route}`, changes, query);
    while (!hasEnded(next)) next = await api.get(`analyses/${next.id}`, { wait: PATIENCE_S });
    if (next.error && analysis.result)
      throw new Error(`${inPageWords(next.error)} The result has not changed.`);
    if (next.held) {
      const { current_id } = await api.get(`cases/${analysis.case_id}`);
      if (!(await agreesToWithdraw(await api.get(`analyses/${current_id}`), next))) return;
      next = await api.post(`analyses/${next.id}/adoption`);
    }
    await onEnded?.(next);
    showInstead(next.id);
  });
