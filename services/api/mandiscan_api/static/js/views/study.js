// One analysis: its progress, and then its result or the reason for having none.

import { hasEnded } from "../api.js";
import * as cbct from "../cbct/result.js";
import { problem } from "../controls.js";
import { fill, h } from "../dom.js";
import { placeOf } from "../list/place.js";
import * as panoramic from "../panoramic/result.js";
import { reviewBar } from "../review/bar.js";
import { followUpCard } from "../review/follow-up.js";
import { may } from "../roles.js";
import { aboutCard, cautionsCard, identityNotes, verdictCard } from "../study/cards.js";
import { changer } from "../study/changes.js";
import { conflictNote } from "../study/conflicts.js";
import { heading } from "../study/heading.js";
import { historyCard, historyNotes } from "../study/history.js";
import { prefetch } from "../study/prefetch.js";
import { priorsCard } from "../study/priors.js";
import { progressCard } from "../study/progress.js";
import { refusalParts } from "../study/refusal.js";

// A GET with `wait` answers as soon as the analysis ends; until then this is how often the bar moves.
const WAIT_S = 1;
const PAINTING_MS = 200; // the next study's pictures must not slow this one's

async function ended({ api, me, show }, id) {
  let analysis = await api.get(`analyses/${id}`);
  if (hasEnded(analysis)) return analysis;
  const progress = progressCard();
  show(heading({ api, me, analysis, place: placeOf(me, analysis) }), progress.element);
  while (!hasEnded(analysis)) {
    progress.update(analysis);
    analysis = await api.get(`analyses/${id}`, { wait: WAIT_S });
  }
  return analysis;
}

/** The result stands without a part that cannot be had, such as pictures past their retention time. */
const fillWhenReady = async (slot, part) =>
  fill(slot, await Promise.resolve(part).catch((error) => problem(error.message)));

export async function study(context, id) {
  const { api, me, signal, show, open } = context;
  const analysis = await ended(context, id);
  const { result, images_kept, superseded_by, held, withdrawal } = analysis;
  const isOpen = !superseded_by && !held && (analysis.current || !withdrawal);
  const again = may(me, "submit") && isOpen && changer(api, analysis, "reanalyses");
  const subject = {
    api,
    me,
    analysis,
    open,
    place: placeOf(me, analysis),
    // What only changes the verdict on the measurements needs no images.
    judgeAgain: (images_kept || result) && again,
    reanalyse: images_kept && again,
    edit: may(me, "review") && isOpen && images_kept && changer(api, analysis, "edits"),
    refresh,
    redraw: () => study(context, id),
  };

  // What a review or a follow-up changes. It is drawn again without the pictures.
  const [conflict, notes, verdict, followUp, history, bar] = Array.from({ length: 6 }, () =>
    h("div.contents"),
  );
  function drawFindings() {
    fill(notes, historyNotes(subject), identityNotes(result));
    fill(verdict, result && verdictCard(analysis));
    if (analysis.conflicts.length) fillWhenReady(conflict, conflictNote(subject));
    else fill(conflict);
    fill(followUp, followUpCard(subject));
  }
  function drawReview() {
    fill(bar, reviewBar(subject));
    return me && fillWhenReady(history, historyCard(subject));
  }
  async function refresh() {
    Object.assign(analysis, await api.get(`analyses/${id}`));
    drawFindings();
    await drawReview();
  }

  const parts = result ? { panoramic, cbct }[result.kind].parts(subject) : refusalParts(subject);
  const pictures = h(
    "div.contents",
    parts.pictures && h("div.viewer.loading", h("div.empty", "Loading the pictures…")),
  );
  const priors = h("div.contents");
  const notice = result && h("p.notice", result.notice);
  drawFindings();
  show(
    heading(subject),
    conflict,
    notes,
    h(
      parts.pictures ? "div.study" : "div.study.plain",
      h("div.findings", verdict, parts.findings),
      h("div.pictures", pictures, priors),
      h(
        "div.about",
        result && cautionsCard(result),
        followUp,
        parts.about,
        history,
        aboutCard(subject),
        notice,
      ),
    ),
    bar,
  );
  // So that a screen reader says whose study has opened.
  document.querySelector("h1[tabindex]")?.focus({ preventScroll: true });
  // Nobody signs what they cannot see yet.
  await fillWhenReady(pictures, parts.pictures);
  setTimeout(() => signal.aborted || prefetch(api, subject.place.next), PAINTING_MS);
  await Promise.all([drawReview(), me && analysis.patient.id && fillWhenReady(priors, priorsCard(subject))]);
}
