// How a campaign's names and figures are written.
"use strict";

const LONGEST_NAME = 34;
const LONGEST_LABEL = 2 * LONGEST_NAME;
const ELLIPSIS = "\u2026";
// Of other metrics, less need not be better.
const COSTS = ["energy", "seconds", "energy_delay", "net_energy"];

const isKept = run => run.status === "ok";
const isTied = ({best}, {to_first: ratio}) =>
  ratio && ratio.verdict !== (best === "most" ? "less" : "more");
const confidenceOf = campaign => `${digits(100 * campaign.confidence)}%`;
const metricNamed = (campaign, name) => campaign.metrics.find(metric => metric.name === name);
const metricTitle = metric =>
  metric.note ? `${metric.label}, ${metric.note.split(":")[0]}` : metric.label;

function shorten(text, longest) {
  const characters = [...text];
  if (characters.length <= longest) return text;
  const [start, end] = [characters.slice(0, longest / 2 - 1), characters.slice(-longest / 2)];
  return [...start, ELLIPSIS, ...end].join("");
}

// A label for each name, no two alike. Long names first lose the words that all of them have.
function distinctLabels(names) {
  if (names.every(name => name.length <= LONGEST_NAME)) return names;
  const words = names.map(name => name.split(" "));
  const common = new Set(words[0].filter(word => words.every(list => list.includes(word))));
  const brief = list =>
    list
      .map(word => (common.has(word) ? ELLIPSIS : word))
      .filter((word, i, all) => word !== ELLIPSIS || all[i - 1] !== ELLIPSIS)
      .join(" ");
  const labels = words.map((list, i) =>
    shorten(list.every(word => common.has(word)) ? names[i] : brief(list), LONGEST_LABEL),
  );
  if (new Set(labels).size === labels.length) return labels;
  return labels.map((text, i) => `${i + 1}: ${text}`);
}

function toneOf({metric, verdict}) {
  if (verdict !== "less" && verdict !== "more") return "faint";
  return !COSTS.includes(metric) ? "ink" : verdict === "less" ? "good" : "bad";
}

// How many decimals give `size` this many digits.
const decimalsFor = (size, count) =>
  size > 0 ? Math.min(Math.max(count - 1 - Math.floor(Math.log10(size)), 0), 12) : 0;

function ratioText(ratio) {
  if (!known(ratio?.ratio)) return DASH;
  const places = Math.min(Math.max(decimalsFor(ratio.high - ratio.low, 1), 3), 6);
  const fixed = value => decimals(value, places);
  const interval =
    known(ratio.low) && known(ratio.high)
      ? `[${fixed(ratio.low)}, ${fixed(ratio.high)}]`
      : "[no interval]";
  return `${fixed(ratio.ratio)} ${interval}`;
}

function meanText(figures, unitName) {
  if (!known(figures?.mean)) return DASH;
  const unit = /^[#1]?$/.test(unitName) ? {divisor: 1, name: ""} : unitFor(figures.mean, unitName);
  if (!known(figures.high)) return inUnit(figures.mean, unit);
  const [mean, half] = [figures.mean, figures.high - figures.mean].map(
    value => value / unit.divisor,
  );
  const show = value => (half > 0 ? decimals(value, decimalsFor(half, 2)) : digits(value));
  return `${show(mean)} \u00b1 ${show(half)} ${unit.name}`.trim();
}
