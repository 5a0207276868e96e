// Uploads, one at a time, each with its progress. They carry on while the user opens other views.

import { button, problem, toast } from "../controls.js";
import { fill, h } from "../dom.js";
import { count, joined } from "../format.js";

export const uploads = h("ul.uploads", { "aria-label": "Uploads" });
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

  function start() {
    const cancel = new AbortController();
    cancel.signal.onabort = () => row.remove();
    const [bar, state] = [h("progress", { value: 0, "aria-label": "Upload" }), h("span.muted", "Waiting")];
    fill(
      row,
      title,
      bar,
      state,
      button("Cancel", () => cancel.abort(), { look: "link" }),
    );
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
        row.remove();
        uploads.dispatchEvent(new Event("sent"));
        onSent(analysis);
      } catch (error) {
        if (!uploads.isConnected) toast(`${name} was not sent. See the list of studies.`, "alert");
        fill(
          row,
          title,
          problem(
            error.message,
            button("Try again", start),
            button("Dismiss", () => row.remove()),
          ),
        );
      }
    });
  }
  start();
}
