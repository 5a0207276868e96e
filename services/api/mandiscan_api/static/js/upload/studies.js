// Sorts what was dropped into studies, since the API takes one panoramic or one scan a request.
// Only the first bytes are looked at: it is the service that decides what a file really is.

const HEAD_BYTES = 16384;
const PICTURE_OR_ZIP = /^(\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|BM|RIFF....WEBP|PK\x03\x04)/s;
// Modality (0008,0060), little-endian, with or without its VR.
const MODALITY = /\x08\0\x60\0(?:CS.\0|.\0\0\0)([A-Z]{2})/s;
const PIXEL_DATA = "\xe0\x7f\x10\0";
const IMAGE_POSITION = "\x20\0\x32\0"; // (0020,0032), which a slice has and a film lacks
const FILMS = ["PX", "DX", "CR", "OT"];

async function kindOf(file) {
  if (file.name.toUpperCase() === "DICOMDIR") return "other";
  const head = String.fromCharCode(...new Uint8Array(await file.slice(0, HEAD_BYTES).arrayBuffer()));
  const modality = MODALITY.exec(head)?.[1];
  // DICOM comes first, since its preamble may hold a TIFF header.
  if (!modality && !head.startsWith("DICM", 128)) return PICTURE_OR_ZIP.test(head) ? "picture" : "other";
  const tags = head.split(PIXEL_DATA)[0];
  return FILMS.includes(modality) && !tags.includes(IMAGE_POSITION) ? "film" : "slice";
}

/** Sort `files`, which are a folder's if `folder` names it, into { studies: [{ name, files }], leftOut }. */
export async function studiesIn(files, folder) {
  const kinds = await Promise.all(files.map(kindOf));
  const only = (...wanted) => files.filter((_, at) => wanted.includes(kinds[at]));
  const alone = (...wanted) => only(...wanted).map((file) => ({ name: file.name, files: [file] }));
  const slices = only("slice");
  const dicom =
    slices.length > 1
      ? [{ name: folder ?? "Scan", files: slices }, ...alone("film")]
      : alone("film", "slice");
  if (!folder) return { studies: [...dicom, ...alone("picture", slices.length <= 1 && "other")], leftOut: 0 };
  // Beside DICOM, a folder's pictures are mostly those of the viewer program on a disc.
  if (dicom.length) return { studies: dicom, leftOut: only("picture").length };
  if (only("picture").length) return { studies: alone("picture"), leftOut: 0 };
  throw new Error(
    `The folder “${folder}” holds no radiograph, scan or ZIP. Choose the folder that your imaging software exported.`,
  );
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
  const sorted = await Promise.all([studiesIn(loose), ...folders]);
  return {
    studies: sorted.flatMap(({ studies }) => studies),
    leftOut: sorted.reduce((sum, { leftOut }) => sum + leftOut, 0),
  };
}
