// Lets the dentist enter a panoramic's scale, and save it for the unit.

import { calibration, calibrationFields } from "../calibration.js";
import { checkbox, toast } from "../controls.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { unitName } from "../format.js";
import { may } from "../roles.js";

export function editScale({ api, me, analysis: { options, study }, reanalyse }) {
  const { manufacturer, model } = study;
  const name = unitName(study);
  const saving = name
    ? may(me, "saveUnits") && checkbox(`Save it for every later image from ${name}`, { name: "save" })
    : checkbox(
        "Save it as the default for images uploaded with your key. Only do so if they all come from one unit, at full size.",
        { name: "save" },
      );
  return ask({
    title: "Enter the scale",
    content: [
      h("p.muted", "The study is analysed again with it. This result is kept."),
      calibrationFields(options),
      saving,
    ],
    action: "Analyse again",
    async onSubmit(entered) {
      const scale = calibration(entered);
      await reanalyse(scale, async ({ result }) => {
        if (!entered.save) return;
        // A scale that does not fit this jaw, such as one with a slipped decimal point, must not reach the next.
        if (!result)
          return toast("The scale was not saved for the unit, since it has given no result.", "alert");
        await api.post("units", { ...scale, manufacturer, model });
        toast("Scale saved under Units");
      });
    },
  });
}
