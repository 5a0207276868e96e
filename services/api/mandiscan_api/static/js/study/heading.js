// Whose study this is, and what can be done with it.

import { hasEnded } from "../api.js";
import { button, field, select, toast } from "../controls.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { day, joined, KINDS, moment, patientLine, studyTitle } from "../format.js";
import { icon } from "../icons.js";
import { may } from "../roles.js";

const LIFETIMES = [
  ["3600", "1 hour"],
  ["86400", "1 day"],
  ["604800", "7 days"],
];

export async function download({ api, analysis: { id } }, name) {
  h("a", { href: await api.fileUrl(id, name), download: `mandiscan-${id}-${name}` }).click();
}

async function share({ api, analysis }) {
  let link;
  const warning = h(
    "p.muted",
    "Anyone who has the link can see this result, its pictures and the patient's name, and nothing else.",
  );
  const made = await ask({
    title: "Share this result",
    content: [warning, field("The link works for", select("lifetime", LIFETIMES, "86400"))],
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

async function erase({ api, analysis }) {
  const deleted = await ask({
    title: "Delete this study?",
    content: h(
      "p",
      "Every result for ",
      h("strong", studyTitle(analysis)),
      " on these images is erased, earlier ones too, with the reports and the images. This cannot be undone.",
    ),
    action: "Delete",
    look: "danger",
    onSubmit: () => api.remove(`cases/${analysis.case_id}`),
  });
  if (!deleted) return;
  toast("Study deleted");
  location.replace("#");
}

export function heading(subject) {
  const { me, analysis } = subject;
  const { patient, study, result } = analysis;
  const pdf = () => download(subject, "report.pdf");
  return h(
    "div.heading",
    me &&
      h("a.button.square", { href: "#", "aria-label": "All studies", title: "All studies" }, icon("back")),
    h(
      "div.words",
      h("h1", studyTitle(analysis)),
      h("p.muted", joined(patientLine(patient), KINDS[result?.kind], study.date && day(study.date))),
    ),
    h(
      "div.row",
      may(me, "delete") && button("Delete", () => erase(subject), { icon: "trash", iconOnly: true }),
      me && result && button("Share", () => share(subject), { icon: "link" }),
      hasEnded(analysis) &&
        button("PDF report", pdf, { icon: "download", look: result ? "primary" : "plain" }),
    ),
  );
}
