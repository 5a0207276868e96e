// Uploads, one at a time, each with its progress. They carry on while the user opens other views.

import { button, problem, toast } from "../controls.js";
import { ask } from "../dialog.js";
import { fill, h } from "../dom.js";
import { count, joined } from "../format.js";
import { patientFields, patientOptions } from "../patient.js";
import { dismiss, remember, uploads } from "./notes.js";

const INTERRUPTED = "The page was reloaded during this upload. If it is not in the list, choose it again.";
let last = Promise.resolve();

addEventListener("beforeunload", (event) => uploads.querySelector("progress") && event.preventDefault());

/** Queue one study. `onSent` gets its analysis. */
export function upload(api, { name, files }, options, onSent) {
  const row = uploads.appendChild(h("li"));
  const megabytes = files.reduce((sum, file) => sum + file.size, 0) / 1e6;
  const size = joined(files.length > 1 && count(files.length, "file"), `${megabytes.toFixed(1)} MB`);
  const title = h("div", h("strong", name), h("span.muted", size));

  // With this, trying again after a lost answer makes no second analysis.
  const idempotencyKey = crypto.getRandomValues(new Uint32Array(4)).join("-");

  async function correct(failure) {
    const { patient_name, patient_id, ...others } = options;
    const corrected = await ask({
      title: `Patient details for ${name}`,
      content: [h("p", failure), patientFields({ name: patient_name, id: patient_id, ...others })],
      action: "Send",
      onSubmit: (entered) => (options = patientOptions(entered)),
    });
    if (corrected) start();
  }

  function showFailure({ code, message }) {
    if (!uploads.isConnected) toast(`${name} was not sent. See the list of studies.`, "alert");
    const again =
      code === "invalid_options"
        ? button("Correct the details", () => correct(message))
        : button("Try again", start);
    fill(
      row,
      title,
      problem(
        message,
        again,
        button("Dismiss", () => dismiss(row)),
      ),
    );
    remember(row, { name, failure: `${message} Choose it again.` });
  }

  function start() {
    const cancel = new AbortController();
    cancel.signal.onabort = () => dismiss(row);
    uploads.addEventListener("forgotten", () => cancel.abort(), { once: true });
    const [bar, state] = [h("progress", { value: 0, "aria-label": "Upload" }), h("span.muted", "Waiting")];
    fill(
      row,
      title,
      bar,
      state,
      button("Cancel", () => cancel.abort(), { look: "link" }),
    );
    remember(row, { name, failure: INTERRUPTED });
    function onProgress(share) {
      bar.value = share;
      state.textContent = `${Math.floor(share * 100)}% sent`;
    }
    last = last.then(async () => {
      try {
        const analysis = await api.submit(files, options, {
          idempotencyKey,
          onProgress,
          cancelled: cancel.signal,
        });
        dismiss(row);
        uploads.dispatchEvent(new Event("sent"));
        onSent(analysis);
      } catch (error) {
        if (!cancel.signal.aborted) showFailure(error);
      }
    });
  }
  start();
}
