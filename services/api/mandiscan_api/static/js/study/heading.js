// Whose study this is, and what can be done with it.

import { hasEnded } from "../api.js";
import { button, field, select, toast } from "../controls.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { day, joined, KINDS, moment, patientLine, studyTitle } from "../format.js";
import { icon } from "../icons.js";
import { may } from "../roles.js";
import { withKey } from "../shortcuts.js";

const LIFETIMES = [
  ["3600", "1 hour"],
  ["86400", "1 day"],
  ["604800", "7 days"],
];

export const download = ({ api, analysis: { id } }, name) =>
  api.download(`analyses/${id}/${name}`, `mandiscan-${id}-${name}`);

async function share({ api, analysis }) {
  let link;
  const warning = h(
    "p.muted",
    "Anyone who has the link can see this result, its pictures and the patient's name, and nothing else.",
  );
  async function withdraw(control) {
    await api.remove(`analyses/${analysis.id}/links`);
    control.closest("dialog").close();
    toast("The links to this study no longer work");
  }
  const made = await ask({
    title: "Share this result",
    content: [
      warning,
      field("The link works for", select("lifetime", LIFETIMES, "86400")),
      button("Withdraw every link to this study", withdraw, { look: "link" }),
    ],
    action: "Make a link",
    onSubmit: async ({ lifetime }) =>
      (link = await api.post(`analyses/${analysis.id}/links`, undefined, { expires_in_s: lifetime })),
  });
  if (!made) return;
  const address = new URL(`.${link.page}`, location);
  const input = h("input", { value: address, readonly: true, onfocus: () => input.select() });
  await ask({
    title: "Your link",
    content: field("Link", input, `It stops working on ${moment(link.expires_at)}.`),
    action: "Copy",
    onSubmit() {
      // navigator.clipboard exists only over HTTPS, which many clinics' networks lack.
      input.select();
      if (!document.execCommand("copy"))
        throw new Error("The browser would not copy it. Select the link and copy it yourself.");
      toast("Link copied");
    },
  });
}

async function erase({ api, analysis, place }) {
  const deleted = await ask({
    title: "Delete this study?",
    content: h(
      "p",
      "Every result for ",
      h("strong", studyTitle(analysis)),
      " on these images is erased, earlier ones too, with the reports, reviews, follow-up and images. This cannot be undone.",
    ),
    action: "Delete",
    look: "danger",
    onSubmit: () => api.remove(`cases/${analysis.case_id}`),
  });
  if (!deleted) return;
  toast("Study deleted");
  location.replace(place.href);
}

export function heading(subject) {
  const { me, analysis, place } = subject;
  const { patient, study, result } = analysis;
  const pdf = () => download(subject, "report.pdf");
  return h(
    "div.heading",
    me &&
      withKey(
        "B",
        h(
          "a.button.square",
          { href: place.href, "aria-label": place.href === "#" ? "All studies" : `To the ${place.title}` },
          icon("back"),
        ),
      ),
    h(
      "div.words",
      h("h1", { tabindex: -1 }, studyTitle(analysis)),
      h("p.muted", joined(patientLine(patient), KINDS[result?.kind], study.date && day(study.date))),
    ),
    h(
      "div.row",
      may(me, "delete") && button("Delete", () => erase(subject), { icon: "trash", iconOnly: true }),
      me && result && button("Share", () => share(subject), { icon: "link" }),
      hasEnded(analysis) && button("PDF report", pdf, { icon: "download" }),
    ),
  );
}
