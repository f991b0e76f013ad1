// The page of a campaign. Its data is what `report --json` gives.
"use strict";

const LONGEST_NAME = 34;
const MOST_VERDICTS = 4;
// Of other metrics, less need not be better.
const COSTS = ["energy", "seconds", "energy_delay", "net_energy"];

const isKept = run => run.status === "ok";
const confidenceOf = campaign => `${digits(100 * campaign.confidence)}%`;

const shorten = name =>
  name.length > LONGEST_NAME
    ? `${name.slice(0, LONGEST_NAME / 2 - 1)}\u2026${name.slice(-LONGEST_NAME / 2)}`
    : name;

function toneOf({metric, verdict}) {
  if (verdict !== "less" && verdict !== "more") return "faint";
  return !COSTS.includes(metric) ? "ink" : verdict === "less" ? "good" : "bad";
}

// How many decimals give `size` this many digits.
const decimalsFor = (size, count) =>
  size > 0 ? Math.min(Math.max(count - 1 - Math.floor(Math.log10(size)), 0), 12) : 0;

function ratioText(ratio) {
  if (!known(ratio?.ratio)) return DASH;
  const fixed = value => decimals(value, Math.max(decimalsFor(ratio.high - ratio.low, 1), 3));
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

function runStyle(run, paint) {
  return run.outlier
    ? {class: "run outlier", fill: "none", stroke: paint, "stroke-width": 1.4}
    : {class: "run", fill: paint, "fill-opacity": 0.7};
}

const runTitle = (run, metric) =>
  `run ${run.run}, ${run.configuration}: ${quantity(run.values[metric.name], metric.unit)}` +
  (run.outlier ? " (outlier)" : "");

function intervalShapes(x, y, middle, {low, high}, paint, title) {
  const stroke = {"stroke-width": 1.8};
  const bar = known(low) &&
    known(high) && [
      segment(x(low), y, x(high), y, paint, stroke),
      [low, high].map(end => segment(x(end), y - 5, x(end), y + 5, paint, stroke)),
    ];
  return (
    known(middle) &&
    shape("g", {class: "interval"}, tooltip(title), bar, dot(x(middle), y, 3.4, {fill: paint}))
  );
}

// A row for each configuration: its runs and mean on the left, its ratio on the right.
function drawResults(campaign, metric) {
  const {configurations, keptRuns} = campaign;
  const comparisons = new Map(
    campaign.comparisons.filter(c => c.metric === metric.name).map(c => [c.candidate, c]),
  );
  const rowHeight = configurations.length > 8 ? 38 : 62;
  const [top, bottom] = [4, 4 + rowHeight * configurations.length];
  const left = 16 + CHARACTER_WIDTH * extent(configurations.map(c => shorten(c.name).length))[1];
  const right = FIGURE_WIDTH - 170;
  const middle = comparisons.size ? left + (right - left) * 0.6 : FIGURE_WIDTH;

  const values = campaign.runs
    .filter(isKept)
    .map(run => run.values[metric.name])
    .concat(
      configurations.flatMap(({metrics}) => [
        metrics[metric.name]?.low,
        metrics[metric.name]?.high,
      ]),
    );
  const unit = unitFor(extent(values.map(Math.abs))[1], metric.unit);
  const x = scale(values, left, middle - 20, unit);
  const ratioX = scale(
    [1, ...[...comparisons.values()].flatMap(c => [c.ratio, c.low, c.high])],
    middle + 20,
    right,
  );

  const row = (configuration, index) => {
    const y = top + rowHeight * (index + 0.5);
    const figures = configuration.metrics[metric.name] ?? {};
    const comparison = comparisons.get(configuration.name);
    const runs = keptRuns.get(configuration.name).filter(run => known(run.values[metric.name]));
    const paint = seriesColour(index);
    // The golden ratio spreads any number of points evenly.
    const lift = i => rowHeight * (0.02 + 0.34 * ((i * 0.618) % 1));
    return [
      label(left - 10, y, shorten(configuration.name), "end", {fill: colour("ink")}),
      runs.map((run, i) =>
        dot(
          x(run.values[metric.name]),
          y - lift(i),
          runs.length > 200 ? 1.6 : 3.2,
          runStyle(run, paint),
          runTitle(run, metric),
        ),
      ),
      runs.length === 0 && label(left + 8, y, "no run to show", "start"),
      intervalShapes(
        x,
        y + rowHeight * 0.22,
        figures.mean,
        figures,
        colour("ink"),
        meanText(figures, metric.unit),
      ),
      comparison &&
        intervalShapes(
          ratioX,
          y,
          comparison.ratio,
          comparison,
          colour(toneOf(comparison)),
          comparison.text,
        ),
      comparison && label(right + 12, y, ratioText(comparison), "start", {fill: colour("ink")}),
      !comparison &&
        comparisons.size > 0 &&
        !configuration.baseline &&
        label(right + 12, y, "baseline", "start"),
    ];
  };
  return {
    height: bottom + 46,
    shapes: [
      xAxis(x, top, bottom, withUnit(metricTitle(metric), unit)),
      comparisons.size > 0 && [
        xAxis(ratioX, top, bottom, "ratio to the baseline"),
        segment(ratioX(1), top, ratioX(1), bottom, colour("ink"), {"stroke-dasharray": "4 3"}),
      ],
      configurations.map(row),
    ],
  };
}

const metricTitle = metric =>
  metric.note ? `${metric.label}, ${metric.note.split(":")[0]}` : metric.label;

function drawOrder(campaign, metric) {
  const paints = new Map(campaign.configurations.map(({name}, i) => [name, seriesColour(i)]));
  const points = campaign.runs.map(run => ({
    y: isKept(run) ? run.values[metric.name] : null,
    style: runStyle(run, paints.get(run.configuration)),
    title: runTitle(run, metric),
  }));
  const leftOut = (x, y) =>
    campaign.runs.map(
      (run, i) =>
        !isKept(run) &&
        label(x(i + 1), y.start, "\u00d7", "middle", {fill: colour("bad"), "font-size": 18}),
    );
  const {height, shapes} = scatter(
    points,
    "runs, in the order run",
    metricTitle(metric),
    metric.unit,
    leftOut,
  );
  // With more configurations than colours, a key would mislead.
  const key =
    paints.size > SERIES_COLOURS
      ? []
      : [...paints].map(([name, fill], i) => {
          const [x, y] = [90 + (i % 3) * 320, height + 6 + Math.floor(i / 3) * 18];
          return [
            dot(x, y, 4, {fill}),
            label(x + 10, y, shorten(name), "start", {fill: colour("ink")}),
          ];
        });
  return {height: height + 18 * Math.ceil(key.length / 3), shapes: [shapes, key]};
}

function resultsSection(campaign) {
  const first = campaign.metrics.findIndex(metric => metric.name === campaign.headline_metric);
  let metric = campaign.metrics[Math.max(first, 0)];
  const choose = index => {
    metric = campaign.metrics[index];
    redraw();
  };
  return section(
    "Results",
    chooser(
      "Metric",
      campaign.metrics.map(m => m.label),
      first,
      choose,
    ),
    figure(
      "results",
      () => drawResults(campaign, metric),
      "Each point is a run; hollow ones are outliers, and are counted. Bars are the " +
        `${confidenceOf(campaign)} confidence intervals of the mean and of the ratio.`,
    ),
    figure(
      "order",
      () => drawOrder(campaign, metric),
      "The same runs over time: a slope means that the machine drifted." +
        (campaign.runs.every(isKept) ? "" : " Crosses mark the runs that were left out."),
    ),
  );
}

function meansSection(campaign) {
  const rows = campaign.metrics.flatMap(metric =>
    campaign.configurations
      .filter(({metrics}) => metrics[metric.name])
      .map(({name, metrics}) => ({metric, name, figures: metrics[metric.name]})),
  );
  const key = (metric, name) => JSON.stringify([metric, name]);
  const comparisons = new Map(campaign.comparisons.map(c => [key(c.metric, c.candidate), c]));
  const ratio = row => comparisons.get(key(row.metric.name, row.name));
  const hasOutliers = campaign.runs.some(run => run.outlier);
  return section(
    "Means and ratios",
    null,
    table(
      rows,
      [
        {
          title: "Metric",
          text: true,
          value: row => row.metric.label,
          show: ({metric}) => [
            metric.label,
            metric.note && mark(metric.note.split(":")[0], "warn", metric.note),
          ],
        },
        {title: "Configuration", text: true, value: row => row.name},
        {title: "Runs", value: row => row.figures.runs},
        {
          title: `Mean, ${confidenceOf(campaign)} CI`,
          value: row => row.figures.mean,
          show: row => meanText(row.figures, row.metric.unit),
        },
        {
          title: "Ratio",
          value: row => ratio(row)?.ratio,
          show: row => ratio(row) && ratioText(ratio(row)),
        },
        {
          title: "Verdict",
          text: true,
          value: row => ratio(row)?.verdict,
          show: row => ratio(row) && element(`span.${toneOf(ratio(row))}`, ratio(row).verdict),
        },
        hasOutliers && {
          title: "Mean without outliers",
          value: row => row.figures.without_outliers?.mean,
          show: row => meanText(row.figures.without_outliers, row.metric.unit),
        },
        hasOutliers && {
          title: "Ratio without",
          value: row => ratio(row)?.without_outliers?.ratio,
          show: row => ratio(row) && ratioText(ratio(row).without_outliers),
        },
      ],
      {first: 24},
    ),
  );
}

function leftOutSection(runs) {
  return (
    runs.length > 0 &&
    section(
      "Runs left out",
      null,
      table(
        runs,
        [
          {title: "Run", value: run => run.run},
          {title: "Configuration", text: true, value: run => run.configuration},
          {title: "Status", text: true, value: run => run.status},
          {title: "Reason", text: true, value: run => run.reason},
        ],
        {noun: "runs"},
      ),
    )
  );
}

function configurationsSection(campaign) {
  return section(
    "Configurations",
    null,
    table(
      campaign.configurations,
      [
        {title: "Name", text: true, value: c => c.name},
        {
          title: "Command",
          text: true,
          value: c => c.command,
          show: c => element("code", c.command),
        },
        {
          title: "Parameters",
          text: true,
          value: c =>
            Object.entries(c.parameters ?? {})
              .map(pair => pair.join("="))
              .join(", "),
        },
        {title: "Baseline", text: true, value: c => c.baseline},
        !campaign.idle &&
          campaign.configurations.some(c => c.idle) && {
            title: "Idle power",
            value: c => c.idle?.watts,
            show: c => c.idle && quantity(c.idle.watts, "W"),
          },
      ],
      {noun: "configurations"},
    ),
  );
}

function campaignProblems(campaign, leftOut) {
  const {runs, planned_runs: planned} = campaign;
  return problemList(
    [
      !campaign.finished && {
        severity: "warning",
        text: `Not finished: ${digits(runs.length)} of ${plural(planned, "run")} are done.`,
      },
      leftOut.length > 0 && {
        severity: "loss",
        text: `Left out of every mean: ${plural(leftOut.length, "failed or invalid run")}.`,
      },
      ...campaign.notes.map(text => ({severity: "note", text})),
    ].filter(Boolean),
  );
}

function verdicts(campaign) {
  const list = element("div", {id: "verdicts"});
  const headlines = campaign.comparisons.filter(c => c.metric === campaign.headline_metric);
  const verdict = c => element(`p.verdict.${toneOf(c)}`, element("span", c.text));
  return [list, showFirst(MOST_VERDICTS, list, headlines, verdict, "comparisons")];
}

function campaignTitle({configurations}) {
  return configurations.length === 2
    ? [...configurations]
        .sort((a, b) => !a.baseline - !b.baseline)
        .map(c => shorten(c.name))
        .join(" against ")
    : `Campaign of ${plural(configurations.length, "configuration")}`;
}

showPage(campaignTitle, campaign => {
  campaign.keptRuns = new Map(campaign.configurations.map(({name}) => [name, []]));
  campaign.runs.filter(isKept).forEach(run => campaign.keptRuns.get(run.configuration).push(run));
  const leftOut = campaign.runs.filter(run => !isKept(run));
  const machine = campaign.machine ?? {};
  return [
    pageHeader(campaignTitle(campaign), [
      plural(campaign.runs.length, "run"),
      campaign.region && `region ${campaign.region}`,
      machine.hostname,
      known(campaign.idle?.watts) && `idle power ${quantity(campaign.idle.watts, "W")}`,
    ]),
    verdicts(campaign),
    campaignProblems(campaign, leftOut),
    campaign.metrics.length > 0 && [resultsSection(campaign), meansSection(campaign)],
    leftOutSection(leftOut),
    configurationsSection(campaign),
    campaign.method && section("Method", null, element("p", campaign.method)),
    section("Machine", null, factList([...Object.entries(machine), ["seed", campaign.seed]])),
  ];
});
