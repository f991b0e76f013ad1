// The figures of every campaign: its runs, their order, and candidates beside their baselines.
"use strict";

const MOST_RUNS_WITH_TITLES = 10000;

function runStyle(run, paint) {
  return run.outlier
    ? {class: "run outlier", fill: "none", stroke: paint, "stroke-width": 1.4}
    : {class: "run", fill: paint, "fill-opacity": 0.7};
}

const runTooltip = (run, metric) =>
  `run ${run.run}, ${run.configuration}: ${quantity(run.values[metric.place], metric.unit)}` +
  (run.outlier ? " (outlier)" : "");

function intervalShapes(x, y, middle, {low, high}, paint, title) {
  return (
    known(middle) &&
    shape(
      "g",
      {class: "interval"},
      tooltip(title),
      errorBar([x(low), y], [x(high), y], paint),
      dot(x(middle), y, 3.4, {fill: paint}),
    )
  );
}

const meanTooltip = (configuration, metric) =>
  `${configuration.name}: ${meanText(configuration.metrics[metric.name], metric.unit)}`;

// What an axis of this metric must hold: the means and the ends of their intervals.
const meanBounds = (configurations, metric) =>
  configurations.flatMap(({metrics}) => {
    const {low, mean, high} = metrics[metric.name] ?? {};
    return [low, mean, high];
  });

// The room for a column with these ratios.
const ratiosWidth = comparisons =>
  20 + CHARACTER_WIDTH * extent([8, ...comparisons.map(c => ratioText(c).length)])[1];

// Rows of `height`, each with its label: at its left or, in a narrow figure, above it.
function labelledRows(texts, height) {
  const stacked = isNarrow();
  const room = stacked ? Math.floor(figureWidth / CHARACTER_WIDTH) : LONGEST_NAME;
  const wrapped = texts.map(text => wrap(text, room));
  const longest = extent(wrapped.flat().map(line => line.length))[1];
  const left = stacked ? 16 : 20 + CHARACTER_WIDTH * longest;
  let bottom = 4;
  const rows = wrapped.map(lines => {
    const [top, textHeight] = [bottom, LINE_HEIGHT * lines.length];
    bottom += stacked ? textHeight + height + 4 : Math.max(height, textHeight + 6);
    const y = stacked ? bottom - height / 2 : (top + bottom) / 2;
    const text = stacked
      ? paragraph(2, top + 4 + textHeight / 2, lines, "start")
      : paragraph(left - 10, y, lines, "end");
    return {y, top, text};
  });
  return {left, top: 4, bottom, rows};
}

// A row for each configuration: its runs and mean on the left, its ratio on the right.
function drawResults(campaign, metric) {
  const configurations = campaign.configurations.slice(0, campaign.figureRows);
  const comparisons = configurations.map(c => c.comparisons.get(metric.name));
  const hasRatios = comparisons.some(Boolean);
  const rowHeight = configurations.length > 8 ? 38 : 62;
  const {left, top, bottom, rows} = labelledRows(
    configurations.map(c => c.label),
    rowHeight,
  );
  const right = figureWidth - (isNarrow() ? 16 : ratiosWidth(comparisons));
  const middle = hasRatios ? left + (right - left) * 0.56 : figureWidth;

  const values = configurations
    .flatMap(c => c.keptRuns)
    .map(run => run.values[metric.place])
    .concat(meanBounds(configurations, metric));
  const unit = unitOf(values, metric.unit);
  const x = scale(values, left, middle - 20, unit);
  const ratioX = scale(
    [1, ...comparisons.filter(Boolean).flatMap(c => [c.ratio, c.low, c.high])],
    middle + 20,
    right,
  );
  const remark = (y, text, more) =>
    isNarrow()
      ? label(right, y - 10, text, "end", {...more, ...halo()})
      : label(right + 12, y, text, "start", more);

  const row = (configuration, index) => {
    const {y, text} = rows[index];
    const below = y + rowHeight * 0.22;
    const figures = configuration.metrics[metric.name] ?? {};
    const comparison = comparisons[index];
    const runs = configuration.keptRuns.filter(run => known(run.values[metric.place]));
    const [paint, title] = [seriesColour(index), meanTooltip(configuration, metric)];
    // The golden ratio spreads any number of points evenly.
    const lift = i => rowHeight * (0.02 + 0.34 * ((i * 0.618) % 1));
    return [
      text,
      intervalShapes(x, below, figures.mean, figures, colour("ink"), title),
      runs.map((run, i) =>
        dot(
          x(run.values[metric.place]),
          y - lift(i),
          runs.length > 200 ? 1.6 : 3.2,
          runStyle(run, paint),
          runTooltip(run, metric),
        ),
      ),
      runs.length === 0 && label(left + 8, y, "no run to show", "start"),
      comparison && [
        intervalShapes(
          ratioX,
          isNarrow() ? below : y,
          comparison.ratio,
          comparison,
          colour(toneOf(comparison)),
          comparison.text ?? `${configuration.name}: ${ratioText(comparison)}`,
        ),
        remark(y, ratioText(comparison), {fill: colour("ink")}),
      ],
      hasRatios && campaign.baselines.has(configuration.name) && remark(y, "baseline"),
    ];
  };
  return {
    height: bottom + 46,
    shapes: [
      xAxis(x, top, bottom, withUnit(metricTitle(metric), unit)),
      hasRatios && [
        xAxis(ratioX, top, bottom, "ratio to the baseline"),
        segment(ratioX(1), top, ratioX(1), bottom, colour("faint"), {"stroke-dasharray": "4 3"}),
      ],
      configurations.map(row),
    ],
  };
}

function drawOrder(campaign, metric) {
  const hasTitles = drawsOutOfSight && campaign.runs.length <= MOST_RUNS_WITH_TITLES;
  const paints = new Map(campaign.configurations.map(({name}, i) => [name, seriesColour(i)]));
  const points = campaign.runs.map(run => ({
    x: run.run,
    y: run.values[metric.place],
    style: runStyle(run, paints.get(run.configuration)),
    title: hasTitles && runTooltip(run, metric),
  }));
  const leftOut = (x, y) =>
    campaign.runs.map(
      run =>
        !isKept(run) &&
        label(x(run.run), y.start, "\u00d7", "middle", {fill: colour("bad"), "font-size": 18}),
    );
  const {height, shapes} = scatter(
    points,
    "runs, in the order run",
    metricTitle(metric),
    metric.unit,
    leftOut,
  );
  // With more configurations than colours, a key would mislead.
  const named = paints.size > SERIES_COLOURS ? [] : campaign.configurations;
  return withKey(
    {height, shapes},
    named.map(c => ({text: c.label, paint: paints.get(c.name)})),
  );
}

// Bars from zero: each baseline in grey, and below it the candidates that are compared with it.
function drawPairs(campaign, metric) {
  const ordered = [...campaign.baselines]
    .flatMap(([name, candidates]) => [campaign.byName.get(name), ...candidates])
    .slice(0, campaign.figureRows);
  const {left, top, bottom, rows} = labelledRows(
    ordered.map(c => c.label),
    24,
  );
  const values = [0, ...meanBounds(ordered, metric)];
  const unit = unitOf(values, metric.unit);
  const ratioRoom = ratiosWidth(ordered.map(c => c.comparisons.get(metric.name)));
  const right = figureWidth - ratioRoom - (isNarrow() ? 0 : 150);
  const x = scale(values, left, right, unit);

  const row = (configuration, index) => {
    const {y, top: above, text} = rows[index];
    const {mean, low, high} = configuration.metrics[metric.name] ?? {};
    const comparison = configuration.comparisons.get(metric.name);
    const paint = seriesColour(comparison ? 0 : 7);
    const tone = {fill: colour(comparison ? toneOf(comparison) : "faint")};
    const bar = {x: Math.min(x(0), x(mean)), y: y - 8, width: Math.abs(x(mean) - x(0)), height: 16};
    return [
      index > 0 && !comparison && segment(0, above, figureWidth, above, colour("rule")),
      text,
      known(mean) &&
        shape(
          "g",
          {class: "interval"},
          tooltip(comparison?.text ?? meanTooltip(configuration, metric)),
          shape("rect", {...bar, fill: paint, "fill-opacity": 0.75}),
          errorBar([x(low), y], [x(high), y], colour("ink")),
        ),
      label(right + 12, y, comparison ? ratioText(comparison) : "baseline", "start", tone),
      comparison && !isNarrow() && label(right + ratioRoom + 8, y, comparison.verdict, "start", tone),
    ];
  };
  return {
    height: bottom + 46,
    shapes: [xAxis(x, top, bottom, withUnit(metricTitle(metric), unit)), ordered.map(row)],
  };
}
