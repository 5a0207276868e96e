// The clinic's saved units.

import { calibration, calibrationFields, describeCalibration } from "../calibration.js";
import { button, field } from "../controls.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { unitName } from "../format.js";
import { icon } from "../icons.js";
import { may } from "../roles.js";
import { table } from "../table.js";

export async function units(context) {
  const { api, me, show } = context;
  const { items } = await api.get("units");
  const redraw = (changed) => changed && units(context);
  const title = (unit) =>
    unitName(unit) || (unit.key_id === me.id ? "Default for this key" : `Default for the key ${unit.key_id}`);

  function edit(unit) {
    const text = (label, name) => field(label, h("input", { name, maxlength: 64 }));
    const naming = [
      h("div.fields", text("Manufacturer", "manufacturer"), text("Model", "model")),
      h(
        "small",
        "As the unit writes them in its DICOM files. Leave both blank to make this the default for images sent with this key.",
      ),
    ];
    return ask({
      title: unit ? title(unit) : "Add a unit",
      content: [!unit && may(me, "saveUnits") && naming, calibrationFields(unit)],
      action: "Save",
      onSubmit(entered) {
        const { manufacturer, model, key_id } = unit ?? entered;
        return api.post("units", { manufacturer, model, key_id, ...calibration(entered) });
      },
    }).then(redraw);
  }

  const remove = (unit) =>
    ask({
      title: "Remove this unit?",
      content: h(
        "p",
        h("strong", title(unit)),
        " will no longer give its scale to new studies. Earlier results stay as they are.",
      ),
      action: "Remove",
      look: "danger",
      onSubmit: () => api.remove(`units/${unit.id}`),
    }).then(redraw);

  const actions = (unit) =>
    (may(me, "saveUnits") || unit.key_id === me.id) &&
    h(
      "div.row",
      button("Edit", () => edit(unit), { icon: "edit", iconOnly: true }),
      button("Remove", () => remove(unit), { icon: "trash", iconOnly: true }),
    );
  const columns = [
    { title: "Unit", cell: (unit) => h("strong", title(unit)) },
    { title: "Scale", cell: describeCalibration },
    { title: "Actions", unseen: true, cell: actions },
  ];
  const empty = h(
    "div.empty",
    icon("ruler"),
    h("strong", "No saved units"),
    h("p", "Without one, the scale comes from the DICOM file, or is estimated."),
  );
  show(
    h(
      "div.heading",
      h(
        "div.words",
        h("h1", "Units"),
        h("p.muted", "Save a panoramic unit's scale once, and its images get widths with a narrow interval."),
      ),
      may(me, "submit") && button("Add a unit", () => edit(), { icon: "plus", look: "primary" }),
    ),
    h("section.card.listing", items.length ? table(columns, items) : empty),
  );
}
