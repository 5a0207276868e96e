// Where files, a folder or the sample go in.

import { button, problem, toast, values } from "../controls.js";
import { ask } from "../dialog.js";
import { fill, h } from "../dom.js";
import { count, joined, SEXES } from "../format.js";
import { icon } from "../icons.js";
import { patientFields, patientOptions } from "../patient.js";
import { may } from "../roles.js";
import { chosenFiles, droppedFiles } from "./files.js";
import { showNote, uploads } from "./notes.js";
import { upload } from "./queue.js";
import { sortIntoStudies } from "./sorting.js";

// More than this is more likely the wrong folder than a day's work.
const ASK_ABOVE = 10;

// Drops wait here for the list of studies, which shows what becomes of them.
const dropped = [];

/** Every view takes a drop, anywhere in the window. */
export function takeDrops({ me, signal }) {
  function ondrop({ dataTransfer }) {
    if (!dataTransfer.files.length) return;
    if (!may(me, "submit"))
      return toast("Nothing was sent: you may read results, but not send studies.", "alert");
    dropped.push(droppedFiles(dataTransfer));
    if (uploads.isConnected) uploads.dispatchEvent(new Event("dropped"));
    else location.hash = "";
  }
  addEventListener("drop", ondrop, { signal });
}

/** `onSent` is called for each study that the service has taken. */
export function dropZone({ api, signal, open }, onSent) {
  const patient = h(
    "form",
    { autocomplete: "off", onsubmit: (event) => event.preventDefault() },
    patientFields(),
  );
  const details = h("details", h("summary", "Add patient details to the next upload"), patient);
  const message = h("div");

  // Details that are folded away may be an earlier patient's, and would overrule the file's own.
  async function detailsMeant(study) {
    const entered = values(patient);
    if (details.open || !Object.values(entered).some(Boolean)) return true;
    details.open = true;
    const { patient_name, patient_id, age, sex } = entered;
    const whose = joined(patient_name, patient_id && `ID ${patient_id}`, SEXES[sex], age && `${age} years`);
    return ask({
      title: "Are these this patient's details?",
      content: [
        h(
          "p",
          "The form still holds details",
          whose && [" of ", h("strong", whose)],
          `. They would be used for ${study.name || "this scan"}, in place of any that it has.`,
        ),
        h("p.muted", "If they are not, cancel, clear the form and choose the file again."),
      ],
      action: "Use these details",
      look: "danger",
    });
  }

  async function send(finding) {
    fill(message);
    try {
      const { studies, leftOut } = await sortIntoStudies(api, await finding);
      const options = patientOptions(values(patient));
      if (studies.length > 1 && Object.keys(options).length) {
        throw new Error(
          "Nothing was sent. Patient details go with one study at a time. Clear them, or choose one radiograph or scan.",
        );
      }
      const question = {
        title: `Analyse ${studies.length} studies?`,
        content: h(
          "p",
          "Each picture is taken as a panoramic of its own. Slices saved as pictures are no CBCT scan.",
        ),
        action: "Analyse all",
      };
      if (studies.length > ASK_ABOVE && !(await ask(question))) return;
      if (studies.length && !(await detailsMeant(studies[0]))) return;
      if (leftOut.length) showNote({ leftOut });
      // The next upload must not inherit this patient.
      patient.reset();
      function show(analysis) {
        if (studies.length > 1 || signal.aborted) return;
        open(analysis);
        if (leftOut.length)
          toast(`${count(leftOut.length, "file")} left out. The list of studies names each.`, "info");
      }
      for (const study of studies) upload(api, study, options, show);
    } catch (error) {
      if (signal.aborted) toast(`Nothing was sent. ${error.message}`, "alert");
      fill(message, problem(error.message));
    }
  }

  function picker(label, attributes, look) {
    function onchange() {
      const found = chosenFiles(input.files);
      input.value = "";
      if (found.length) send(found);
    }
    const input = h("input", { type: "file", hidden: true, onchange, ...attributes });
    return [input, button(label, () => input.click(), look)];
  }

  const sample = (label, kind) =>
    button(label, async () => open(await api.post(`samples/${kind}`)), { look: "link" });
  const zone = h(
    "div.drop-zone",
    h("span.emblem", icon("upload")),
    h(
      "div.words",
      h("h2", "Drop a panoramic or a CBCT scan"),
      h("p.muted", "DICOM, NIfTI, NRRD, PNG, JPEG or TIFF files, folders or ZIPs"),
    ),
    h(
      "div.row",
      picker("Choose files", { multiple: true }, { look: "primary" }),
      picker("Choose a folder", { webkitdirectory: true }, { icon: "folder" }),
    ),
  );

  const sendDropped = () => dropped.splice(0).forEach(send);
  uploads.addEventListener("sent", onSent, { signal });
  uploads.addEventListener("dropped", sendDropped, { signal });
  const on = (name, listener) => addEventListener(name, listener, { signal });
  on("dragover", () => zone.classList.add("over"));
  for (const name of ["dragleave", "drop"]) on(name, () => zone.classList.remove("over"));
  sendDropped();

  const extras = h(
    "div.extras",
    details,
    h(
      "div.samples",
      h("span.muted", "No file at hand?"),
      sample("Try a sample panoramic", "panoramic"),
      sample("Try a sample CBCT", "cbct"),
    ),
  );
  return h("section.card.intake", zone, extras, message, uploads);
}
