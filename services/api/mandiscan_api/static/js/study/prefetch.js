// Asks for a study's pictures before it is opened.

const PICTURES = { panoramic: ["preview.jpg"], cbct: ["slices.jpg", "panorama.jpg", "sections.jpg"] };

export function prefetch(api, analysis) {
  if (!analysis?.images_kept) return;
  for (const name of PICTURES[analysis.result?.kind] ?? []) api.prefetch(analysis.id, name);
}
