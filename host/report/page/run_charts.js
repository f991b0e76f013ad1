// Which charts a run's timeline has.
"use strict";

const FIRST_CHARTS = 10;
const FIRST_CHARTS_ABOVE_FUNCTIONS = 3;

const chartUnit = metric => (metric.kind === "counter" ? rateUnit(metric.unit) : metric.unit);

function meanOf(metric) {
  if (metric.peak) return `peak ${quantity(metric.max, metric.unit)}`;
  if (metric.kind === "derived" && !known(metric.rate) && known(metric.total))
    return `overall ${quantity(metric.total)}`;
  const mean = metric.rate ?? metric.mean;
  return known(mean) ? `mean ${quantity(mean, chartUnit(metric))}` : "";
}

// Gives the figure of a metric in what the timeline shows.
const summaryOf = (timeline, metric) => () =>
  timeline.range === timeline.whole
    ? meanOf(metric)
    : meanOf(metricBetween(metric, ...timeline.range)).replace(/.$/, "$& in view");

// The total, and its domains where there are several to compare.
function powerChart(timeline, metrics) {
  const total = metrics.find(metric => metric.role === "total");
  const domains = metrics.filter(metric => metric !== total);
  const line = (metric, paint) => ({
    ...metric,
    colour: paint,
    summary: summaryOf(timeline, metric),
    named: true,
  });
  const lines = domains
    .slice(0, SERIES_COLOURS)
    .map((metric, i) => line(metric, seriesName(i + 1)));
  const isSum = domains.filter(metric => metric.role === "in_total").length !== 1;
  if (total && isSum) lines.unshift({...line(total, "ink"), name: "total"});
  return new Chart(timeline, {title: "power", unit: "W", lines, height: 150}).node;
}

function metricChart(timeline, metric) {
  const unit = chartUnit(metric);
  return new Chart(timeline, {
    title: metric.name,
    unit,
    figure: metric,
    fromZero: metric.kind !== "gauge" || /^(B|W|#|)$/.test(unit),
    lines: [
      {
        name: metric.name,
        series: metric.series,
        summary: summaryOf(timeline, metric),
        colour: seriesName(metric.kind === "counter" ? 0 : 2),
      },
    ],
  }).node;
}

function threadChart(timeline, {report, thread_timelines: timelines, busy_metric: busiest}) {
  const choices = [...report.metrics.keys()].filter(i =>
    timelines.some(thread => thread[i]?.some(([, mean]) => known(mean))),
  );
  if (choices.length === 0) return null;
  const holder = element("div", {id: "thread-chart"});
  const first = Math.max(choices.indexOf(busiest), 0);
  let chart;
  const show = choice => {
    const index = choices[choice],
      metric = report.metrics[index];
    const lines = timelines
      .map((thread, i) => ({
        ...own(report.threads[i].marks, metric.name),
        name: threadName(report.threads[i]),
        series: new Series(thread[index], timeline.whole),
        colour: seriesName(i),
        named: true,
      }))
      .filter(line => line.series.hasValues);
    chart?.remove();
    chart = new Chart(timeline, {
      title: ["busiest threads: ", select],
      name: "busiest threads",
      unit: chartUnit(metric),
      lines,
      height: 130,
    });
    holder.append(chart.node);
    timeline.draw();
  };
  const select = chooser(
    "Metric of the threads",
    choices.map(i => report.metrics[i].name),
    first,
    show,
  );
  show(first);
  return holder;
}

function timelineSection(run) {
  const {timeline, heatMap, regionThreads, lanes} = run;
  const metrics = run.metrics.filter(metric => metric.series.hasValues && !metric.invalid);
  const energy = metrics.filter(metric => metric.role);
  const crowdedOut = energy.filter(metric => metric.role !== "total").slice(SERIES_COLOURS);
  const others = metrics
    .filter(metric => !metric.role)
    .sort(byProminence)
    .concat(crowdedOut);
  const zero = others.filter(metric => metric.series.isZero);
  const processes = run.processes.filter(process => process.bounds);
  const charts = element("div");
  const more = showFirst(
    run.stacks ? FIRST_CHARTS_ABOVE_FUNCTIONS : FIRST_CHARTS,
    charts,
    others.filter(metric => !metric.series.isZero),
    metric => metricChart(timeline, metric),
    "metrics",
  );
  const content = [
    heatMap?.node,
    processes.length > 1 && !run.report.job && new ProcessChart(timeline, processes).node,
    regionThreads.length > 0 && new Lanes(timeline, regionThreads, lanes.cut).node,
    energy.length > 0 && powerChart(timeline, energy),
    charts,
    more,
    threadChart(timeline, run),
  ];
  return (
    timeline.views.size > 0 &&
    section(
      "Timeline",
      element(
        "span.faint.hint",
        "Drag to zoom, shift-drag to pan, double-click to reset. ",
        "Keys: arrows, +, \u2212, Enter, Esc",
      ),
      content,
      element(
        "p.faint",
        "Counters are drawn as rates. A line is the mean, and its band reaches the peaks.",
        zero.length > 0 && ` Zero throughout: ${zero.map(metric => metric.name).join(", ")}.`,
      ),
    )
  );
}
