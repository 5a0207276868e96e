// Where files, a folder or the sample go in.

import { button, problem, toast, values } from "../controls.js";
import { ask } from "../dialog.js";
import { fill, h } from "../dom.js";
import { count } from "../format.js";
import { icon } from "../icons.js";
import { patientFields, patientOptions } from "../patient.js";
import { upload, uploads } from "./queue.js";
import { droppedStudies, studiesIn } from "./studies.js";

// More than this is more likely the wrong folder than a day's work.
const ASK_ABOVE = 10;

export function dropZone({ api, signal, open }, refresh) {
  const patient = h(
    "form",
    { autocomplete: "off", onsubmit: (event) => event.preventDefault() },
    patientFields(),
  );
  const message = h("div");

  async function send(sorting) {
    fill(message);
    try {
      const { studies, leftOut } = await sorting;
      const options = patientOptions(values(patient));
      if (studies.length > 1 && Object.keys(options).length) {
        throw new Error(
          "Patient details go with one study at a time. Clear them, or choose one radiograph or scan.",
        );
      }
      const question = {
        title: `Analyse ${studies.length} studies?`,
        content: h("p", "Each picture is taken as a panoramic of its own. A CBCT scan must be DICOM."),
        action: "Analyse all",
      };
      if (studies.length > ASK_ABOVE && !(await ask(question))) return;
      if (leftOut)
        toast(
          `Only the DICOM was sent, and ${count(leftOut, "picture")} left out. Choose those as files if you want them analysed.`,
          "info",
        );
      // The next upload must not inherit this patient.
      patient.reset();
      for (const study of studies) {
        upload(api, study, options, (analysis) => studies.length === 1 && !signal.aborted && open(analysis));
      }
    } catch (error) {
      fill(message, problem(error.message));
    }
  }

  function picker(label, attributes, look) {
    function onchange() {
      const files = [...input.files];
      input.value = "";
      if (files.length) send(studiesIn(files, files[0].webkitRelativePath.split("/")[0] || undefined));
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
      h("p.muted", "DICOM, PNG, JPEG or TIFF files, a folder or a ZIP"),
    ),
    h(
      "div.row",
      picker("Choose files", { multiple: true }, { look: "primary" }),
      picker("Choose a folder", { webkitdirectory: true }, { icon: "folder" }),
    ),
  );

  uploads.addEventListener("sent", refresh, { signal });
  // The whole window takes a drop, so a near miss does no harm.
  const on = (name, listener) => addEventListener(name, listener, { signal });
  on("dragover", () => zone.classList.add("over"));
  on("dragleave", () => zone.classList.remove("over"));
  on("drop", ({ dataTransfer }) => {
    zone.classList.remove("over");
    send(droppedStudies(dataTransfer));
  });

  const extras = h(
    "div.extras",
    h("details", h("summary", "Add patient details to the next upload"), patient),
    h(
      "div.samples",
      h("span.muted", "No file at hand?"),
      sample("Try a sample panoramic", "panoramic"),
      sample("Try a sample CBCT", "cbct"),
    ),
  );
  return h("section.card.intake", zone, extras, message, uploads);
}
