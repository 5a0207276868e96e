// A result's coded measurements as rows, so that the page needs no change for a new one.

const asRows = (measurements) => measurements.map(({ name, text }) => [name, text]);

/** Those of the whole jaw, except the codes that are `drawn` elsewhere. */
export const mainRows = ({ measurements }, drawn = []) =>
  asRows(
    measurements.filter(({ code, region, technical }) => !region && !technical && !drawn.includes(code)),
  );

export const technicalRows = ({ measurements }) =>
  asRows(measurements.filter(({ region, technical }) => !region && technical));

export const ofRegion = ({ measurements }, number) =>
  measurements.filter(({ region, technical }) => region === number && !technical);
