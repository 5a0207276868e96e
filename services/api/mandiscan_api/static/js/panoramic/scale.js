// Lets the dentist give a panoramic's scale, and save it for the unit.

import { calibration, calibrationFields, describeCalibration, NO_SCALE, saveUnit } from "../calibration.js";
import { button, checkbox, toast } from "../controls.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { may } from "../roles.js";

/** The box that makes a scale the unit's. There is none where the DICOM header would overrule a saved scale. */
export function savingBox({ me, analysis: { study, options, result } }) {
  const fromHeader = result?.scale.source === "dicom" && !result.scale.unit && !describeCalibration(options);
  if (!study.unit || fromHeader) return null;
  const { name, size_px: size } = study.unit;
  const which = size ? `picture of ${size.join(" × ")} pixels` : `image from ${name}`;
  return checkbox(`Save it for every ${which}${may(me, "saveUnits") ? "" : " that you upload"}`, {
    name: "save",
  });
}

/** Analyse again with `changes`. If that gives a result, `toSave(scale)` is saved for the unit. */
export function applyScale(study, changes, toSave) {
  return study.reanalyse(changes, async ({ result }) => {
    if (!toSave) return;
    // A scale that does not fit this jaw, such as one with a slipped decimal point, must not reach the next.
    if (!result) return toast("The scale was not saved for the unit, since it has given no result.", "alert");
    // This study has its new result whatever becomes of the saving.
    await saveUnit(study, study.analysis.study.unit, toSave(result.scale)).catch((error) =>
      toast(`The scale was not saved for the unit. ${error.message}`, "alert"),
    );
  });
}

export function editScale(study) {
  const { options, result, study: about } = study.analysis;
  // A result from before jaw sizes were kept does not say what its header held.
  const mayStateSize = about.modality && (!result?.scale.jaw_size || result.scale.header_spacing_mm);
  const remove = () => study.reanalyse(NO_SCALE).then(() => removal.closest("dialog").close());
  const removal =
    describeCalibration(options) && button("Remove the entered scale", remove, { look: "link" });
  return ask({
    title: "Enter the scale",
    content: [
      h("p.muted", "The study is analysed again with it. This result stays in its history."),
      calibrationFields(options, mayStateSize),
      result && h("small", "No data sheet? Cancel, and use “Mark a length” above the radiograph."),
      savingBox(study),
      removal,
    ],
    action: "Analyse again",
    onSubmit(entered) {
      const scale = calibration(entered, mayStateSize);
      return applyScale(study, { ...NO_SCALE, ...scale }, entered.save && (() => scale));
    },
  });
}
