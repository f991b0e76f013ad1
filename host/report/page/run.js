// The page of a run or a job. Its data comes from write_data in report/html.c.
"use strict";

const FIRST_CHARTS = 10;

const shellWord = word =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
const runTitle = ({report}) =>
  report.command.map(shellWord).join(" ") ||
  (report.facts.target === "system"
    ? "The whole system"
    : report.facts.target_pid
      ? `Process ${report.facts.target_pid}`
      : "Trace");

function runHeader(data) {
  const {job, started, window, facts} = data.report;
  return pageHeader(element("code", runTitle(data)), [
    job
      ? `${plural(job.ranks, "rank")} on ${plural(job.nodes.length, "node")}`
      : facts["machine.hostname"],
    facts["machine.cpu"],
    started && `${started.slice(0, 19).replace("T", " ")} UTC`,
    window && `only from ${digits(window.from)} s to ${digits(window.to)} s`,
  ]);
}

function energyTiles(energy) {
  if (!energy) return tile("Energy", DASH, "not measured");
  if (!energy.valid) return tile("Energy", element("span.bad", "invalid"), energy.invalid);
  return [
    tile("Energy", quantity(energy.joules, "J"), marks(energy)),
    tile(
      "Mean power",
      quantity(energy.mean_watts, "W"),
      known(energy.peak_watts)
        ? element(
            "span",
            {title: `averaged over ${quantity(energy.peak_seconds, "s")}`},
            `peak ${quantity(energy.peak_watts, "W")}`,
          )
        : "peak unknown",
    ),
  ];
}

function headline({report, energy_roles: roles}) {
  const {job, exit_status: status, signal} = report;
  const measured = report.metrics.filter(
    (metric, i) => !roles[i] && known(metric.total ?? metric.max),
  );
  const firstOfKind = ["counter", "gauge", "derived"].flatMap(
    kind => measured.find(metric => metric.kind === kind) ?? [],
  );
  const metricTile = metric =>
    metric.kind === "gauge"
      ? tile(
          metric.name,
          roughly(metric.max, metric.unit),
          metric.peak ? "peak" : "highest sample",
          marks(metric),
        )
      : tile(
          metric.name,
          roughly(metric.total, metric.unit),
          known(metric.rate) && quantity(metric.rate, rateUnit(metric.unit)),
          marks(metric),
        );
  return element(
    "div.tiles",
    {id: "headline"},
    tile("Time", quantity(report.seconds, "s")),
    energyTiles(report.energy),
    known(job?.imbalance) && tile("Imbalance", percent(job.imbalance), "top node over the mean"),
    firstOfKind.slice(0, job ? 1 : 2).map(metricTile),
    known(status) &&
      tile(
        "Exit status",
        element(status ? "span.bad" : "span", String(status)),
        signal > 0 && `signal ${signal}`,
        job?.failure && ` in ${job.failure.at}, at ${quantity(job.failure.seconds, "s")}`,
      ),
  );
}

function runProblems({report, counts}) {
  const where = ({at, repeats}) =>
    !at ? "" : repeats ? ` (${at} and ${digits(repeats)} more)` : ` (${at})`;
  const invalid = report.metrics
    .filter(metric => metric.invalid)
    .map(({name, invalid}) => ({severity: "warning", source: name, text: `invalid: ${invalid}`}));
  return [
    problemList(
      [
        !report.complete && {
          severity: "loss",
          text: report.recovered ? "The end of this run is missing." : "This run is not complete.",
        },
        ...report.problems.map(problem => ({
          severity: problem.severity,
          source: problem.source !== "metrihost" && problem.source,
          text: problem.text + where(problem),
        })),
        ...invalid,
      ].filter(Boolean),
    ),
    cutNote(report.problems.length, counts.problems, "problems"),
  ];
}

const chartUnit = metric => (metric.kind === "counter" ? rateUnit(metric.unit) : metric.unit);
const hasValues = runs => runs?.some(([, mean]) => known(mean));
const isZero = runs => runs.every(([, ...values]) => values.every(value => !value));

function meanOf(metric) {
  if (metric.peak) return `peak ${quantity(metric.max, metric.unit)}`;
  if (metric.kind === "derived" && !known(metric.rate) && known(metric.total))
    return `overall ${quantity(metric.total)}`;
  const mean = metric.rate ?? metric.mean;
  return known(mean) ? `mean ${quantity(mean, chartUnit(metric))}` : "";
}

// The total, and its domains where there are several to compare.
function powerChart(timeline, metrics) {
  const total = metrics.find(metric => metric.role === "total");
  const domains = metrics.filter(metric => metric !== total);
  const line = (metric, paint) => ({
    ...metric,
    colour: paint,
    summary: meanOf(metric),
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
        runs: metric.runs,
        summary: meanOf(metric),
        colour: seriesName(metric.kind === "counter" ? 0 : 2),
      },
    ],
  }).node;
}

function threadChart(timeline, {report, thread_timelines: timelines, busy_metric: busiest}) {
  const choices = [...report.metrics.keys()].filter(i =>
    timelines.some(thread => hasValues(thread[i])),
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
        runs: thread[index],
        colour: seriesName(i),
        named: true,
      }))
      .filter(line => hasValues(line.runs));
    chart?.remove();
    chart = new Chart(timeline, {
      title: ["busiest threads: ", select],
      unit: chartUnit(metric),
      lines,
      height: 130,
    });
    holder.append(chart.node);
    chart.draw();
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

function regionLanes(timeline, lanes) {
  const start = timeline.whole[0];
  return (
    lanes && [
      lanes.threads.map(
        (thread, index) =>
          new Lanes(
            timeline,
            lanes.names,
            [threadName(thread), marks(thread)],
            lanes.spans
              .filter(([owner]) => owner === index)
              .map(([, depth, name, from, length, calls]) => [
                depth,
                name,
                start + from,
                start + from + length,
                calls,
              ]),
          ).node,
      ),
      lanes.count > lanes.threads.length &&
        element(
          "p.faint",
          `Regions of the first ${lanes.threads.length} of ${digits(lanes.count)} threads.`,
        ),
    ]
  );
}

function timelineSection(data) {
  const {report} = data;
  const from = report.window?.from ?? 0;
  const timeline = new Timeline(from, from + report.seconds);
  const metrics = report.metrics
    .map((metric, i) => ({...metric, runs: data.timelines[i], role: data.energy_roles[i]}))
    .filter(metric => hasValues(metric.runs) && !metric.invalid);
  const energy = metrics.filter(metric => metric.role);
  const crowdedOut = energy.filter(metric => metric.role !== "total").slice(SERIES_COLOURS);
  const others = metrics.filter(metric => !metric.role).concat(crowdedOut);
  const zero = others.filter(metric => isZero(metric.runs));
  const charts = element("div");
  const more = showFirst(
    FIRST_CHARTS,
    charts,
    others.filter(metric => !isZero(metric.runs)),
    metric => metricChart(timeline, metric),
    "metrics",
  );
  return (
    (metrics.length > 0 || Boolean(data.lanes)) &&
    section(
      "Timeline",
      [
        element("span.faint.hint", "Drag to zoom, shift-drag to pan, double-click to reset"),
        timeline.reset,
      ],
      regionLanes(timeline, data.lanes),
      energy.length > 0 && powerChart(timeline, energy),
      charts,
      more,
      threadChart(timeline, data),
      element(
        "p.faint",
        "Counters are drawn as rates. A line is the mean, and its band reaches the peaks.",
        zero.length > 0 && ` Zero throughout: ${zero.map(metric => metric.name).join(", ")}.`,
      ),
    )
  );
}

showPage(runTitle, data => [
  runHeader(data),
  headline(data),
  runProblems(data),
  timelineSection(data),
  nodesSection(data.report),
  regionsSection(data),
  energySection(data.report),
  metricsSection(data.report),
  data.counts.processes !== data.counts.threads && tasksSection("Processes", "processes", data),
  tasksSection("Threads", "threads", data),
  machineSection(data.report),
]);
