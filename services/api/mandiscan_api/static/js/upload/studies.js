// Sorts what was dropped into studies, since the API takes one panoramic or one scan a request.
// Only the first bytes are looked at: it is the service that decides what a file really is.

const HEAD_BYTES = 16384;
const PICTURE_OR_ZIP = /^(\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|BM|RIFF....WEBP|PK\x03\x04)/s;
// Modality (0008,0060), little-endian, with or without its VR.
const MODALITY = /\x08\0\x60\0(?:CS.\0|.\0\0\0)([A-Z]{2})/s;
const RADIOGRAPHS = ["PX", "DX", "CR"];

async function kindOf(file) {
  const head = String.fromCharCode(...new Uint8Array(await file.slice(0, HEAD_BYTES).arrayBuffer()));
  const modality = MODALITY.exec(head)?.[1];
  // DICOM comes first, since its preamble may hold a TIFF header.
  if (modality || head.startsWith("DICM", 128))
    return RADIOGRAPHS.includes(modality) ? "radiograph" : "slice";
  return PICTURE_OR_ZIP.test(head) ? "picture" : "other";
}

/** The studies among `files`, which are a folder's if `folder` names it: a list of { name, files }. */
export async function studiesIn(files, folder) {
  const kinds = await Promise.all(files.map(kindOf));
  const only = (...wanted) => files.filter((_, at) => wanted.includes(kinds[at]));
  const alone = (file) => ({ name: file.name, files: [file] });
  const slices = only("slice");
  if (slices.length > 1) {
    // Beside a scan, a folder's pictures belong to the viewer program on the disc.
    const others = folder ? only("radiograph") : only("radiograph", "picture");
    return [{ name: folder ?? "Scan", files: slices }, ...others.map(alone)];
  }
  if (!folder) return files.map(alone);
  // With DICOM present the same holds, and a lone DICOMDIR is an index, not an image.
  const dicom = only("radiograph", "slice").filter((file) => file.name.toUpperCase() !== "DICOMDIR");
  const images = dicom.length ? dicom : only("picture");
  if (!images.length)
    throw new Error(
      `The folder “${folder}” holds no radiograph, scan or ZIP. Choose the folder that your imaging software exported.`,
    );
  return images.map(alone);
}

async function filesUnder(entry) {
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const [reader, files] = [entry.createReader(), []];
  // A folder is handed over a hundred entries at a time.
  for (;;) {
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return files;
    files.push(...(await Promise.all(batch.map(filesUnder))).flat());
  }
}

export async function droppedStudies({ items }) {
  // The browser empties the list as soon as the event has been handled, so it is read before any wait.
  const dropped = [...items]
    .filter((item) => item.kind === "file")
    .map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const loose = dropped.filter(([entry]) => !entry?.isDirectory).map(([, file]) => file);
  const folders = dropped
    .filter(([entry]) => entry?.isDirectory)
    .map(async ([entry]) => studiesIn(await filesUnder(entry), entry.name));
  return (await Promise.all([studiesIn(loose), ...folders])).flat();
}
