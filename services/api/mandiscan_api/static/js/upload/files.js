// What was chosen or dropped, as [{ file, path }]. A path has a folder only if the file was found in one.

export const chosenFiles = (files) =>
  [...files].map((file) => ({ file, path: file.webkitRelativePath || file.name }));

async function filesUnder(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [{ file, path: entry.fullPath.slice(1) }];
  }
  const [reader, files] = [entry.createReader(), []];
  // A folder is handed over a hundred entries at a time.
  for (;;) {
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return files;
    files.push(...(await Promise.all(batch.map(filesUnder))).flat());
  }
}

export async function droppedFiles({ items }) {
  // The browser empties the list as soon as the event has been handled, so it is read before any wait.
  const dropped = [...items]
    .filter((item) => item.kind === "file")
    .map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const found = dropped.map(([entry, file]) =>
    entry?.isDirectory ? filesUnder(entry) : chosenFiles([file]),
  );
  return (await Promise.all(found)).flat();
}
