// The clinic's X-ray units, with and without a saved scale.

import { calibration, calibrationFields, describeCalibration, saveUnit, settle } from "../calibration.js";
import { button, empty, field, note } from "../controls.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { count, joined } from "../format.js";
import { may } from "../roles.js";
import { table } from "../table.js";

export async function units(context) {
  const { api, me, show } = context;
  const { items, unsaved } = await api.get("units");
  const redraw = (changed) => changed && units(context);
  const isSaved = (unit) => items.includes(unit);

  function edit(unit) {
    const text = (label, name) => field(label, h("input", { name, maxlength: 64 }));
    const naming = [
      h("div.fields", text("Manufacturer", "manufacturer"), text("Model", "model")),
      h(
        "small",
        "As the unit writes them in its DICOM files. A unit that exports pictures is listed after its first.",
      ),
    ];
    const mayStateSize =
      !unit?.size_px || unit.header_spacing_mm || (unit.magnification && !unit.pixel_spacing_mm);
    return ask({
      title: unit?.name ?? "Add a unit",
      content: [!unit && naming, calibrationFields(unit, mayStateSize)],
      action: "Save",
      onSubmit(entered) {
        if (!(unit || entered.manufacturer || entered.model))
          throw new Error("Enter the manufacturer or the model.");
        return saveUnit(context, unit ?? entered, calibration(entered, mayStateSize), {
          editing: isSaved(unit),
        });
      },
    }).then(redraw);
  }

  const remove = (unit) =>
    ask({
      title: "Remove this unit's scale?",
      content: h(
        "p",
        h("strong", unit.name),
        " will no longer give its scale to new studies. Earlier results stay as they are.",
      ),
      action: "Remove",
      look: "danger",
      onSubmit: () => api.remove(`units/${unit.id}`),
    }).then(redraw);

  const about = (unit) => [
    h("strong", unit.name),
    h(
      "small",
      joined(
        count(unit.cases, "panoramic"),
        unit.waiting && `${unit.waiting} waiting`,
        unit.key_id && (unit.key_id === me.id ? "your uploads only" : "one sender's uploads only"),
      ),
    ),
  ];
  const scale = (unit) => [
    describeCalibration(unit) || h("span.muted", "None saved"),
    unit.warning && note("unsure", "alert", unit.warning),
  ];
  function actions(unit) {
    if (!may(me, "submit")) return null;
    if (!isSaved(unit))
      return h(
        "div.row",
        button("Enter the scale", () => edit(unit)),
      );
    return h(
      "div.row",
      unit.waiting > 0 &&
        button(`Settle ${unit.waiting}`, () => settle(api, unit).then(redraw), { look: "primary" }),
      (may(me, "saveUnits") || unit.key_id === me.id) && [
        button("Edit", () => edit(unit), { icon: "edit", iconOnly: true }),
        button("Remove", () => remove(unit), { icon: "trash", iconOnly: true }),
      ],
    );
  }
  const columns = [
    { title: "Unit", cell: about },
    { title: "Scale", cell: scale },
    { title: "Actions", unseen: true, cell: actions },
  ];
  const none = empty(
    "ruler",
    "No units yet",
    "Each panoramic unit is listed here once it has sent an image.",
  );
  const all = [...items, ...unsaved];
  show(
    h(
      "div.heading",
      h(
        "div.words",
        h("h1", "Units"),
        h("p.muted", "Save a panoramic unit's scale once, and its images get widths with a narrow interval."),
      ),
      may(me, "saveUnits") && button("Add a unit", () => edit(), { icon: "plus", look: "primary" }),
    ),
    h("section.card.listing.units", all.length ? table(columns, all) : none),
  );
}
