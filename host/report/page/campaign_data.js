// Unpacks what campaign/print_page.c wrote, into the names that `report --json` has.
"use strict";

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(keyOf(item))) groups.set(keyOf(item), []);
    groups.get(keyOf(item)).push(item);
  }
  return groups;
}

const meanOf = ([runs, mean, reach]) =>
  known(reach) ? {runs, mean, low: mean - reach, high: mean + reach} : {runs, mean};
const ratioOf = ([, , , ratio, low, high]) => ({ratio, low, high});

function unpackCells(configuration, metrics) {
  Object.assign(configuration, {metrics: Object.create(null), comparisons: new Map()});
  configuration.cells.forEach(([verdict, text, all, without = all], i) => {
    const metric = metrics[i].name;
    configuration.metrics[metric] = {...meanOf(all), without_outliers: meanOf(without)};
    if (verdict == null) return;
    const comparison = {...ratioOf(all), metric, verdict, text, without_outliers: ratioOf(without)};
    configuration.comparisons.set(metric, comparison);
  });
}

// A good run has a value for each metric, by its `place`. Any other has a reason.
function unpackRun([run, index, status, detail, ...values], configurations) {
  const configuration = configurations[index].name;
  return status === "ok"
    ? {run, configuration, status, outlier: Boolean(detail), values}
    : {run, configuration, status, reason: detail, values};
}

// Gives each configuration its label, runs and comparisons, and each baseline its candidates.
function unpackCampaign(campaign) {
  const {configurations, metrics} = campaign;
  const labels = distinctLabels(configurations.map(c => c.name));
  metrics.forEach((metric, place) => (metric.place = place));
  campaign.runs = campaign.runs.map(run => unpackRun(run, configurations));
  const keptRuns = groupBy(campaign.runs.filter(isKept), run => run.configuration);
  configurations.forEach((c, i) => {
    unpackCells(c, metrics);
    Object.assign(c, {label: labels[i], keptRuns: keptRuns.get(c.name) ?? []});
  });
  campaign.byName = new Map(configurations.map(c => [c.name, c]));
  campaign.baselines = groupBy(
    configurations.filter(c => c.baseline != null),
    c => c.baseline,
  );
}
