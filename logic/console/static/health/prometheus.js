// Reading Prometheus's text format, and the arithmetic on its samples.

export function parse(text) {
  return [...text.matchAll(/^(\w+)\{(.*)\} (\S+)$/gm)].map(([, name, labels, value]) => ({
    name,
    series: `${name}{${labels}}`,
    labels: Object.fromEntries([...labels.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)].map((pair) => pair.slice(1))),
    value: Number(value),
  }));
}

export const select = (samples, name) => samples.filter((sample) => sample.name === name);
export const sum = (samples) => samples.reduce((total, sample) => total + sample.value, 0);

// One value for each value of a label.
export function by(label, samples, combine = (one, other) => one + other) {
  const values = {};
  for (const { labels, value } of samples) {
    values[labels[label]] = labels[label] in values ? combine(values[labels[label]], value) : value;
  }
  return values;
}

// How much each counter rose. A node that was not heard the time before is left out: its whole past would be a spike.
export function increases(before, now) {
  const heard = by("node", select(before, "longline_node_up"));
  const earlier = new Map(before.map((sample) => [sample.series, sample.value]));
  return now
    .filter((sample) => heard[sample.labels.node])
    .map((sample) => ({ ...sample, value: Math.max(0, sample.value - (earlier.get(sample.series) ?? 0)) }));
}

// Estimated as Prometheus does, by a straight line within a bucket. Null if nothing was observed.
export function quantile(share, buckets) {
  const counts = Object.entries(by("le", buckets))
    .map(([bound, count]) => [bound === "+Inf" ? Infinity : Number(bound), count])
    .sort(([one], [other]) => one - other);
  const rank = share * (counts.at(-1)?.[1] ?? 0);
  if (!rank) return null;
  const at = counts.findIndex(([, count]) => count >= rank);
  const [[lower, below], [upper, within]] = [counts[at - 1] ?? [0, 0], counts[at]];
  return upper === Infinity ? lower : lower + ((upper - lower) * (rank - below)) / (within - below);
}
