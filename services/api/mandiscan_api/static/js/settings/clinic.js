// The clinic's name, address and logo, which head its letters.

import { button, card, field, problem, select, toast, values } from "../controls.js";
import { fill, h } from "../dom.js";
import { heading } from "./heading.js";

const PAPERS = [
  ["a4", "A4"],
  ["us-letter", "US Letter"],
];

export async function clinic({ api }) {
  const profile = await api.get("clinic");
  return [
    heading("Clinic", "These head every letter to a doctor or a patient."),
    details(api, profile),
    await logo(api, profile.has_logo),
  ];
}

function details(api, profile) {
  const message = h("div");
  async function onsubmit(event) {
    event.preventDefault();
    const entered = Object.entries(values(event.target)).map(([name, value]) => [name, value ?? ""]);
    try {
      await api.put("clinic", { ...profile, ...Object.fromEntries(entered) });
      fill(message);
      toast("Saved");
    } catch (error) {
      fill(message, problem(error.message));
    }
  }
  const input = (name, attributes) => h("input", { name, value: profile[name], ...attributes });
  const days = input("overdue_after_days", { type: "number", min: 1, max: 730, required: true });
  return h(
    "form.card.narrow",
    { onsubmit },
    field("Name", input("name", { maxlength: 120 })),
    field(
      "Address",
      h("textarea", { name: "address", rows: 4, maxlength: 300 }, profile.address),
      "Up to six lines.",
    ),
    field("Telephone and e-mail", input("contact", { maxlength: 160 })),
    h(
      "div.fields",
      field("Paper", select("paper", PAPERS, profile.paper)),
      field("Days until a referral is overdue", days),
    ),
    message,
    h("button.button.primary", "Save"),
  );
}

// It redraws itself alone, so that details that are not yet saved stay in their form.
async function logo(api, hasLogo) {
  const holder = h("div.narrow");
  const picker = h("input", { type: "file", accept: "image/png,image/jpeg", hidden: true, onchange: send });
  async function send() {
    try {
      await api.put("clinic/logo", picker.files[0]);
      await draw(true);
    } catch (error) {
      toast(error.message, "alert");
    }
    picker.value = "";
  }
  async function draw(isSet) {
    const picture = isSet
      ? h("img.logo", { src: await api.pictureUrl("clinic/logo"), alt: "The clinic's logo" })
      : h("p.muted", "None yet. A PNG or JPEG of up to 2 MB.");
    const actions = h(
      "div.row",
      button("Choose a logo", () => picker.click(), { icon: "upload" }),
      isSet && button("Remove", () => api.remove("clinic/logo").then(() => draw(false))),
    );
    return fill(holder, card("Logo", null, picture, actions, picker));
  }
  return draw(hasLogo);
}
