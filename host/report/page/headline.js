// The top of a run's page: what ran, the findings, the tiles and the problems.
"use strict";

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

function findingList({findings, bound}) {
  const item = ({text, seconds}) =>
    element(
      "li",
      text,
      seconds > 0 && element("span.faint", ` At stake: about ${digits(seconds, 2)} s.`),
    );
  const said = bound ? [...findings, bound] : findings;
  return said.length > 0 && element("ul", {id: "findings"}, said.map(item));
}

function metricTiles(metrics, count) {
  const measured = metrics
    .filter(metric => !metric.role && known(metric.total ?? metric.max))
    .sort(byProminence);
  const firstOfKind = ["counter", "gauge", "derived"].flatMap(
    kind => measured.find(metric => metric.kind === kind) ?? [],
  );
  const metricTile = metric =>
    metric.kind === "gauge"
      ? tile(
          metric.name,
          roughly(metric.max, metric.unit),
          metric.peak ? "peak" : "highest sample",
          metric.isOfSeveral && " of one rank or node",
          marks(metric),
        )
      : tile(
          metric.isCpuTime ? "CPU time" : metric.name,
          roughly(metric.total, metric.unit),
          known(metric.rate) && quantity(metric.rate, rateUnit(metric.unit)),
          marks(metric),
        );
  return firstOfKind.slice(0, count).map(metricTile);
}

// As in the summary after a run. The highest sample of the timeline can miss a brief peak.
function memoryTile({job, facts, metrics}) {
  const ofNodes = job?.nodes.map(node => node.peak_bytes).filter(known) ?? [];
  if (ofNodes.length > 0)
    return tile("Peak memory", roughly(Math.max(...ofNodes), "B"), "of the fullest node");
  const peak = metrics.find(({name}) => name === facts["role.peak_memory"]);
  return known(peak?.max) && tile("Peak memory", roughly(peak.max, "B"), marks(peak));
}

function wholeTiles({report, metrics}) {
  const {job, exit_status: status, signal} = report;
  const memory = !known(job?.imbalance) && memoryTile(report);
  return [
    tile("Time", quantity(report.seconds, "s")),
    energyTiles(report.energy),
    known(job?.imbalance) && tile("Imbalance", percent(job.imbalance), "top node over the mean"),
    metricTiles(metrics, known(job?.imbalance) || memory ? 1 : 2),
    memory,
    known(status) &&
      tile(
        "Exit status",
        element(status ? "span.bad" : "span", String(status)),
        signal > 0 && `signal ${signal}`,
        job?.failure && ` in ${job.failure.at}, at ${quantity(job.failure.seconds, "s")}`,
      ),
  ];
}

function spanTiles({report: {energy}, metrics, selection}) {
  const selected = metricsOf(metrics, selection);
  const total = selected.find(metric => metric.role === "total");
  return [
    tile("Time", quantity(selection.to - selection.from, "s")),
    energy?.valid
      ? [
          tile("Energy", quantity(total?.total, "J"), marks(energy)),
          tile("Mean power", quantity(total?.rate, "W")),
        ]
      : energyTiles(energy),
    metricTiles(selected, 2),
  ];
}

const figureTile = (label, value, unit, ...note) =>
  known(value) && tile(label, quantity(value, unit), note);

function regionTiles({metrics, selection}) {
  const region = selection.item;
  return [
    figureTile("Time", region.seconds, "s", `${percent(region.percent / 100)} of the run`),
    figureTile("Calls", region.calls, "", `the longest ${quantity(region.max_seconds, "s")}`),
    figureTile("Energy", region.joules, "J", marks(region.energy_marks)),
    metricTiles(metricsOf(metrics, selection) ?? [], 2),
  ];
}

// Of a process or a rank.
function taskTiles({metrics, selection, stacks}) {
  const task = selection.item,
    sampled = stacks?.hasEnergy && stacks.nodes[0].time > 0;
  const estimate = "each interval's joules are divided among its stack samples";
  return [
    figureTile("Time", task.seconds, "s"),
    sampled && figureTile("Energy", stacks.nodes[0].joules, "J", marks({estimate})),
    figureTile("CPU time", task.cpu_seconds, "s"),
    figureTile("In MPI", task.mpi_seconds, "s"),
    figureTile("Peak memory", task.peak_bytes, "B"),
    task.read > 0 && figureTile("Read from storage", task.read, "B"),
    task.written > 0 && figureTile("Written to storage", task.written, "B"),
    !known(task.cpu_seconds) && metricTiles(metricsOf(metrics, selection) ?? [], 2),
    figureTile("Exit status", task.exit_status, "", task.signal > 0 && `signal ${task.signal}`),
  ];
}

function headline(run) {
  const tiles = {
    all: wholeTiles,
    time: spanTiles,
    region: regionTiles,
    process: taskTiles,
    rank: taskTiles,
  };
  return run.selection.follow(() =>
    element("div.tiles", {id: "headline"}, tiles[run.selection.kind](run)),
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
    cutNote(report.problems.length, counts.problems, "first", "problems"),
  ];
}
