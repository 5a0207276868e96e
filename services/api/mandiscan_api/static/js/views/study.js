// One analysis: its progress, and then its result or the reason for having none.

import { hasEnded } from "../api.js";
import * as cbct from "../cbct/result.js";
import { problem } from "../controls.js";
import { fill, h } from "../dom.js";
import * as panoramic from "../panoramic/result.js";
import { may } from "../roles.js";
import { aboutCard, cautionsCard, verdictCard } from "../study/cards.js";
import { heading } from "../study/heading.js";
import { history } from "../study/history.js";
import { progressCard } from "../study/progress.js";
import { refusal } from "../study/refusal.js";

// A GET with `wait` answers as soon as the analysis ends; until then this is how often the bar moves.
const WAIT_S = 1;
const PATIENCE_S = 50; // under the minute after which proxies give up

async function ended({ api, me, show }, id) {
  let analysis = await api.get(`analyses/${id}`);
  if (hasEnded(analysis)) return analysis;
  const progress = progressCard();
  show(heading({ api, me, analysis }), progress.element);
  while (!hasEnded(analysis)) {
    progress.update(analysis);
    analysis = await api.get(`analyses/${id}`, { wait: WAIT_S });
  }
  return analysis;
}

export async function study(context, id) {
  const { api, me, show, open } = context;
  const analysis = await ended(context, id);

  async function again(changes, onEnded) {
    const next = await api.post(`analyses/${id}/reanalyses`, changes, { wait: onEnded && PATIENCE_S });
    await onEnded?.(next);
    open(next);
  }

  const isOpen = may(me, "submit") && analysis.images_kept && !analysis.superseded_by;
  const subject = { api, me, analysis, reanalyse: isOpen ? again : null };
  const { result } = analysis;
  if (!result) return show(heading(subject), history(subject), await refusal(subject));

  const parts = { panoramic, cbct }[result.kind].parts(subject);
  const pictures = h("div", h("div.viewer.loading", h("div.empty", "Loading the pictures…")));
  show(
    heading(subject),
    history(subject),
    h(
      "div.study",
      h("div.findings", verdictCard(analysis), parts.findings),
      pictures,
      h("div.about", cautionsCard(result), parts.about, aboutCard(subject), h("p.notice", result.notice)),
    ),
  );
  // The result stands without its pictures, which the operator's retention time may have removed.
  fill(pictures, await parts.pictures.catch((error) => problem(error.message)));
}
