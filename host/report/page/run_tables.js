// The tables of a run or a job. `report` is what `report --json` gives.
"use strict";

const MOST_METRIC_COLUMNS = 8;
const SHOWN_ELSEWHERE = [
  "role",
  "started",
  "ended",
  "exit_status",
  "signal",
  "interval_ns",
  "ticks",
  "missed_ticks",
  "own_cpu_ns",
  "recovered",
  "finished",
  "version",
  "formula",
  "job.part",
  "job.rank",
  "job.ranks",
];

// The page holds only some rows of a long list.
const cutNote = (shown, count, which, noun) =>
  shown < count &&
  element(
    "p.faint",
    `The ${digits(shown)} ${which} of ${digits(count)} ${noun}; `,
    element("code", "metrihost report --json"),
    " has all.",
  );

// The ends of a figure over ranks or nodes, each with its place.
function spreadColumns(spreadOf, unitOf) {
  const column = (key, title) => ({
    title,
    value: row => (spreadOf(row)?.count > 1 ? spreadOf(row)[key] : null),
    show: row =>
      spreadOf(row)?.count > 1 && [
        quantity(spreadOf(row)[key], unitOf(row)),
        element("div.faint", spreadOf(row)[`${key}_at`]),
      ],
  });
  return [column("max", "Most in"), column("min", "Least in")];
}

function metricTable(metrics, state) {
  const column = (title, key, unitOf = metric => metric.unit) => ({
    title,
    value: metric => metric[key],
    show: metric => known(metric[key]) && quantity(metric[key], unitOf(metric)),
  });
  const remarks = metric =>
    [
      ...["invalid", "partial", "estimate"].map(kind => metric[kind]),
      known(metric.coverage) && `counted for ${percent(metric.coverage)} of the run`,
      metric.missed > 0 && `${plural(metric.missed, "reading")} missed`,
      metric.kind === "gauge" &&
        metric.isOfSeveral &&
        (metric.peak ? "of the highest rank or node" : "of one rank or node, not their sum"),
      metric.formula ?? metric.description,
    ]
      .filter(Boolean)
      .join("; ");
  return table(
    metrics,
    [
      {
        title: "Metric",
        text: true,
        value: metric => metric.name,
        show: metric => [metric.name, marks(metric)],
      },
      {...column("Total", "total"), show: m => m.kind !== "gauge" && quantity(m.total, m.unit)},
      column("Rate", "rate", metric => rateUnit(metric.unit)),
      column("Min", "min"),
      column("Mean", "mean"),
      column("Max", "max"),
      ...spreadColumns(
        metric => metric.spread,
        metric => metric.unit,
      ),
      {title: "Samples", value: metric => metric.samples},
    ],
    {noun: "metrics", first: 30, state, remark: remarks},
  );
}

function metricsSection({metrics, selection}) {
  const state = {};
  return (
    metrics.length > 0 &&
    selection.follow(() => {
      const selected = metricsOf(metrics, selection);
      return section(
        "Metrics",
        selection.scope(selected && selection.kind),
        metricTable(selected ?? metrics, state),
      );
    })
  );
}

function energySection({report: {energy}, metrics, selection}) {
  const state = {};
  const selected = domain => {
    const metric = metrics.find(({name}) => name === domain.name);
    if (selection.kind !== "time") return domain;
    const figures = metric && metricBetween(metric, selection.from, selection.to);
    return {...domain, joules: figures?.total, mean_watts: figures?.rate};
  };
  const columns = [
    {
      title: "Domain",
      text: true,
      value: domain => domain.name,
      show: domain => [domain.name, marks(domain)],
    },
    {title: "Energy", unit: "J", value: domain => domain.joules},
    {title: "Mean power", unit: "W", value: domain => domain.mean_watts},
    {title: "In the total", text: true, value: domain => (domain.in_total ? "yes" : "no")},
  ];
  return (
    energy?.domains.length > 0 &&
    selection.follow(() =>
      section(
        "Energy",
        selection.scope("time"),
        table(energy.domains.map(selected), columns, {noun: "domains", state}),
      ),
    )
  );
}

function regionName(region, selection) {
  const name = element(
    "div.unbroken",
    {title: region.path.join(" / ")},
    selection.button("region", region.whole ?? region, region.path.at(-1)),
    region.open && mark("open", "warn", "A call never ended, and was closed with its thread."),
    region.unknown && mark("no counters", "faint", `No estimate of counters: ${region.unknown}.`),
    region.untraced > 0 &&
      mark(
        "not all drawn",
        "faint",
        `${plural(region.untraced, "call")} are counted here, but not drawn.`,
      ),
  );
  name.style.marginLeft = `${Math.min(region.path.length - 1, 16) * 0.8}em`;
  return name;
}

// A figure with a tilde if it is an estimate, and a label for anything worse.
function marked(value, unit, {estimate, ...others} = {}) {
  const text = estimate && known(value) ? `~${roughly(value, unit)}` : quantity(value, unit);
  return [element("span", {title: estimate ?? ""}, text), marks(others)];
}

const energyDoubt = ({joules, joules_bound: bound}) =>
  joules > 0 && known(bound) ? bound / joules : null;

function regionColumns({regions, metrics, selection}) {
  const seconds = (title, key) => ({title, unit: "s", value: region => region[key]});
  const counter = metric => ({
    title: metric.name,
    value: region => own(region.totals, metric.name),
    show: region =>
      marked(own(region.totals, metric.name), metric.unit, {
        estimate: own(region.estimates, metric.name),
      }),
  });
  const inRegions = metrics.filter(
    metric => !metric.role && regions.some(region => own(region.totals, metric.name)),
  );
  return [
    {
      title: "Region",
      text: true,
      value: region => region.path.at(-1),
      show: region => regionName(region, selection),
    },
    {title: "Calls", value: region => region.calls},
    {
      ...seconds("Time", "seconds"),
      show: region => marked(region.seconds, "s", {estimate: region.doubt}),
    },
    ...spreadColumns(
      region => region.ranks,
      () => "s",
    ),
    seconds("Exclusive", "exclusive_seconds"),
    {
      title: "Of the run",
      value: region => region.percent,
      show: region => percent(region.percent / 100),
    },
    seconds("Mean call", "mean_seconds"),
    seconds("Longest", "max_seconds"),
    {
      title: "Energy",
      value: region => region.joules,
      show: region => marked(region.joules, "J", region.energy_marks),
    },
    regions.some(region => energyDoubt(region) >= 0.01) && {
      title: "+/-",
      value: energyDoubt,
      show: region => percent(energyDoubt(region)),
    },
    ...inRegions.slice(0, MOST_METRIC_COLUMNS).map(counter),
  ];
}

// Depth first, and among siblings the longest first.
function longestFirst(regions) {
  const open = [{inside: []}];
  for (const region of regions) {
    open.length = Math.min(open.length, region.path.length);
    const node = {region, inside: []};
    open.at(-1).inside.push(node);
    open.push(node);
  }
  const list = ({inside}) =>
    inside
      .sort((a, b) => b.region.seconds - a.region.seconds)
      .flatMap(node => [node.region, ...list(node)]);
  return list(open[0]);
}

// Only calls and times are known of a part of the run, from the calls that are drawn.
function selectedRegions({regions, regionThreads, selection, lanes}) {
  if (selection.kind === "all" || selection.kind === "region") return regions;
  const times = regionTimes(regionThreads, selection);
  return regions
    .filter(region => times.has(region))
    .map(region => {
      const {path, untraced} = region;
      const doubt = untraced > 0 || lanes.cut ? "without the calls that are not drawn" : null;
      return {...times.get(region), path, untraced, doubt, whole: region};
    });
}

function regionsSection(run) {
  const {regions, selection, counts} = run;
  const state = {};
  return (
    regions.length > 0 &&
    selection.follow(() =>
      section(
        "Regions",
        selection.scope("time", "process", "rank"),
        table(longestFirst(selectedRegions(run)), regionColumns(run), {
          noun: "regions",
          sortable: false,
          first: 30,
          state,
        }),
        element("p.faint", "Times are summed over threads. A figure with ~ is an estimate."),
        cutNote(regions.length, counts.regions, "longest", "regions"),
      ),
    )
  );
}

const idColumn = key => ({
  title: key,
  value: task => task[key],
  show: task => String(task[key] ?? DASH),
});

function taskMetricColumns(metrics, tasks) {
  const valueOf = (task, {name}) => own(task.totals, name) ?? own(task.gauges, name)?.max;
  return metrics
    .filter(metric => tasks.some(task => known(valueOf(task, metric))))
    .map(metric => ({
      title: metric.kind === "gauge" ? `max ${metric.name}` : metric.name,
      value: task => valueOf(task, metric),
      show: task => marked(valueOf(task, metric), metric.unit, own(task.marks, metric.name)),
    }));
}

function threadsSection({report, selection, counts, heatMap}) {
  const joined = new Map();
  for (const thread of [...report.threads, ...report.thread_times]) {
    const key = known(thread.tid) ? `${thread.rank ?? null} ${thread.tid}` : joined.size;
    joined.set(key, {...thread, ...joined.get(key)});
  }
  const threads = [...joined.values()];
  const measured = taskMetricColumns(report.metrics, threads);
  const seconds = (title, key) => ({title, unit: "s", value: thread => thread[key]});
  const state = {};
  const columns = () => [
    {title: "Name", text: true, value: thread => thread.name},
    ...["rank", "pid", "tid"].map(idColumn),
    heatMap?.selectedColumn("Computing in the selection", false),
    seconds("CPU time", "cpu_seconds"),
    seconds("Waiting for a CPU", "queue_seconds"),
    seconds("Blocked", "blocked_seconds"),
    ...measured,
  ];
  return (
    (measured.length > 0 || report.thread_times.length > 1) &&
    selection.follow(() =>
      section(
        "Threads",
        selection.scope("process", "rank"),
        table(
          threads.filter(thread => selection.owns(thread)),
          columns(),
          {noun: "threads", first: 8, state},
        ),
        cutNote(threads.length, counts.threads, "busiest and idlest", "threads"),
      ),
    )
  );
}

function machineSection(report) {
  const facts = Object.entries(report.facts).filter(
    ([key]) => !SHOWN_ELSEWHERE.includes(key) && !key.startsWith("role."),
  );
  const ofMachine = ([key]) => key.startsWith("machine.");
  const time = seconds => (known(seconds) ? quantity(seconds, "s") : null);
  return section(
    "Machine and recording",
    report.job && element("span.faint", "The machine is that of the first rank"),
    factList([
      ...facts.filter(ofMachine).map(([key, value]) => [key.slice("machine.".length), value]),
      ["interval", time(report.interval_seconds)],
      [
        "ticks",
        known(report.ticks)
          ? `${digits(report.ticks)}, and ${digits(report.missed_ticks)} missed`
          : null,
      ],
      ["recorder's CPU time", time(report.own_cpu_seconds)],
      ["recorded by", report.creator],
      ...facts.filter(fact => !ofMachine(fact)),
    ]),
  );
}
