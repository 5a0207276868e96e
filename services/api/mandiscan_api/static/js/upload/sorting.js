// The service says which files belong together. It is shown only their first bytes.

const [FIRST_BYTES, GROWTH] = [8192, 16];

/** Sort [{ file, path }] into { studies: [{ name, files }], leftOut: [{ path, detail }] }. */
export async function sortIntoStudies(api, found) {
  if (!found.length)
    throw new Error("The folder is empty. Choose the one that your imaging software exported.");
  const [{ file, path }] = found;
  // One file is one study, and its row will say what is wrong with it.
  if (found.length === 1) return { studies: [{ name: path, files: [file] }], leftOut: [] };

  const lengths = found.map(() => FIRST_BYTES);
  for (;;) {
    const heads = found.map(({ file, path }, at) => [file.slice(0, lengths[at]), path]);
    const { studies, left_out, cut_short } = await api.sort(heads);
    const longer = cut_short.filter((at) => lengths[at] < found[at].file.size);
    for (const at of longer) lengths[at] *= GROWTH;
    if (longer.length) continue;
    return {
      studies: studies.map(({ name, files }) => ({
        name: name || `Scan from ${found[files[0]].path}`,
        files: files.map((at) => found[at].file),
      })),
      leftOut: left_out.map(({ file, detail }) => ({ path: found[file].path, detail })),
    };
  }
}
