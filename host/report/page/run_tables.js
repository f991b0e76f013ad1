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

const own = (object, key) => (object && Object.hasOwn(object, key) ? object[key] : undefined);
const threadName = ({name, tid}) => (known(tid) ? `${name} (${tid})` : name);

// The page holds only the first rows of a long list.
const cutNote = (shown, count, noun) =>
  shown < count &&
  element(
    "p.faint",
    `The first ${digits(shown)} of ${digits(count)} ${noun}; `,
    element("code", "metrihost report --json"),
    " has all.",
  );

function spreadColumns(what, spreadOf, unitOf) {
  const column = (key, title) => ({
    title,
    value: row => (spreadOf(row)?.count > 1 ? spreadOf(row)[key] : null),
    show: row =>
      spreadOf(row)?.count > 1 && [
        quantity(spreadOf(row)[key], unitOf(row)),
        key !== "mean" && element("div.faint", spreadOf(row)[`${key}_at`]),
      ],
  });
  return [
    column("min", `Min of ${what}`),
    column("mean", `Mean of ${what}`),
    column("max", `Max of ${what}`),
  ];
}

function metricsSection({metrics}) {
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
        metric.spread?.count > 1 &&
        (metric.peak ? "of the highest rank or node" : "of one rank or node, not their sum"),
      metric.formula ?? metric.description,
    ]
      .filter(Boolean)
      .join("; ");
  return (
    metrics.length > 0 &&
    section(
      "Metrics",
      null,
      table(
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
            "ranks or nodes",
            metric => metric.spread,
            metric => metric.unit,
          ),
          {title: "Samples", value: metric => metric.samples},
          {title: "Remarks", text: true, value: remarks},
        ],
        {noun: "metrics", first: 30},
      ),
    )
  );
}

function energySection({energy}) {
  return (
    energy?.domains.length > 0 &&
    section(
      "Energy",
      null,
      table(
        energy.domains,
        [
          {
            title: "Domain",
            text: true,
            value: domain => domain.name,
            show: domain => [domain.name, marks(domain)],
          },
          {title: "Energy", unit: "J", value: domain => domain.joules},
          {title: "Mean power", unit: "W", value: domain => domain.mean_watts},
          {title: "In the total", text: true, value: domain => (domain.in_total ? "yes" : "no")},
        ],
        {noun: "domains"},
      ),
    )
  );
}

function regionName(region) {
  const name = element(
    "span",
    region.path.at(-1),
    region.open && mark("open", "warn", "A call never ended, and was closed with its thread."),
    region.unknown && mark("no counters", "faint", `No estimate of counters: ${region.unknown}.`),
    region.untraced > 0 &&
      mark(
        "not all drawn",
        "faint",
        `${plural(region.untraced, "call")} are counted here, but not drawn.`,
      ),
  );
  name.style.marginLeft = `${Math.min(region.path.length - 1, 12) * 1.2}em`;
  return name;
}

// A figure with a tilde if it is an estimate, and a label for anything worse.
function marked(value, unit, {estimate, ...others} = {}) {
  const text = estimate && known(value) ? `~${roughly(value, unit)}` : quantity(value, unit);
  return [element("span", {title: estimate ?? ""}, text), marks(others)];
}

const energyDoubt = ({joules, joules_bound: bound}) =>
  joules > 0 && known(bound) ? bound / joules : null;

function regionsSection({report: {regions, metrics}, counts, energy_roles: roles}) {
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
    (metric, i) => !roles[i] && regions.some(region => own(region.totals, metric.name)),
  );
  return (
    regions.length > 0 &&
    section(
      "Regions",
      null,
      table(
        regions,
        [
          {title: "Region", text: true, value: region => region.path.at(-1), show: regionName},
          {title: "Calls", value: region => region.calls},
          seconds("Time", "seconds"),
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
          ...spreadColumns(
            "ranks",
            region => region.ranks,
            () => "s",
          ),
        ],
        {noun: "regions", sortable: false, first: 30},
      ),
      element("p.faint", "Times are summed over threads. A figure with ~ is an estimate."),
      cutNote(regions.length, counts.regions, "regions"),
    )
  );
}

// `noun` is "threads" or "processes".
function tasksSection(title, noun, {report, counts}) {
  const tasks = report[noun];
  const valueOf = (task, {name}) => own(task.totals, name) ?? own(task.gauges, name)?.max;
  const id = key => ({
    title: key,
    value: task => task[key],
    show: task => String(task[key] ?? DASH),
  });
  const measured = report.metrics.filter(metric =>
    tasks.some(task => known(valueOf(task, metric))),
  );
  return (
    measured.length > 0 &&
    section(
      title,
      null,
      table(
        tasks,
        [
          {title: "Name", text: true, value: task => task.name},
          report.job && {title: "Host", text: true, value: task => task.host},
          id("rank"),
          id("pid"),
          id("tid"),
          ...measured.map(metric => ({
            title: metric.kind === "gauge" ? `max ${metric.name}` : metric.name,
            value: task => valueOf(task, metric),
            show: task => marked(valueOf(task, metric), metric.unit, own(task.marks, metric.name)),
          })),
        ],
        {noun},
      ),
      cutNote(tasks.length, counts[noun], noun),
    )
  );
}

function drawNodes(nodes) {
  const points = nodes
    .filter(node => known(node.joules))
    .sort((a, b) => a.joules - b.joules)
    .map(node => ({
      y: node.joules,
      style: {class: "node", fill: seriesColour(node.partial || node.estimate ? 4 : 0)},
      title: `${node.host}: ${quantity(node.joules, "J")}`,
    }));
  return scatter(points, "nodes, in order of energy", "energy", "J");
}

function nodesSection({job}) {
  if (!job) return null;
  const holder = element("div");
  const list = wanted =>
    holder.replaceChildren(
      table(
        job.nodes.filter(node => node.host.includes(wanted)).sort((a, b) => b.joules - a.joules),
        [
          {
            title: "Node",
            text: true,
            value: node => node.host,
            show: node => [node.host, marks(node)],
          },
          {title: "Ranks", value: node => node.ranks},
          {title: "Energy", unit: "J", value: node => node.joules},
          {title: "Mean power", unit: "W", value: node => node.mean_watts},
        ],
        {noun: "nodes", first: 10},
      ),
    );
  list("");
  const search = element("input", {
    type: "search",
    placeholder: "Find a node",
    ariaLabel: "Find a node",
    oninput: () => list(search.value.trim()),
  });
  const ends = (spread, unit) =>
    `${quantity(spread.min, unit)} (${spread.min_at}) to ` +
    `${quantity(spread.max, unit)} (${spread.max_at}), mean ${quantity(spread.mean, unit)}`;
  return section(
    "Nodes",
    search,
    factList([
      ["Time of a rank", job.seconds && ends(job.seconds, "s")],
      ["Energy of a node", job.joules && ends(job.joules, "J")],
    ]),
    job.joules?.count > 1 && figure("nodes", () => drawNodes(job.nodes), "Each point is a node."),
    holder,
  );
}

function machineSection(report) {
  const facts = Object.entries(report.facts).filter(([key]) => !SHOWN_ELSEWHERE.includes(key));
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
