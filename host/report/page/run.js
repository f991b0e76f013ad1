// The page of a run or a job. Its data comes from write_data in report/html.c.
"use strict";

const threadName = ({name, tid}) => (known(tid) ? `${name} (${tid})` : name);
const taskName = task =>
  [task.name != null && threadName(task), known(task.rank) && `rank ${task.rank}`]
    .filter(Boolean)
    .join(" of ");
const shortTaskName = ({rank, tid}) => (known(rank) ? `rank ${rank}` : String(tid ?? ""));

const byProminence = (a, b) => b.prominence - a.prominence;

// CPU time and memory come first, then what the user asked for, then the other defaults.
function prominence({name}, facts) {
  const roles = Object.keys(facts).filter(key => key.startsWith("role.") && facts[key] === name);
  const place = ["role.cpu_time", "role.memory", "role.rss"].findIndex(role =>
    roles.includes(role),
  );
  if (place === 2 && facts["role.memory"]) return 0;
  return place >= 0 ? 4 - place : roles.length === 0 ? 1 : 0;
}

// The data as the parts of the page want it, with what they share.
function readRun(data) {
  const {report} = data;
  const from = report.window?.from ?? 0;
  const selection = new PageSelection(from, from + report.seconds);
  const regions = report.regions.map((region, row) => ({
    ...region,
    row,
    key: `region ${row}`,
    label: `region ${region.path.join(" / ")}`,
  }));
  const run = {
    ...data,
    selection,
    regions,
    metrics: report.metrics.map((metric, i) => ({
      ...metric,
      isOfSeveral: metric.spread?.count > 1,
      isCpuTime: metric.name === report.facts["role.cpu_time"],
      role: data.energy_roles[i],
      prominence: prominence(metric, report.facts),
      series: new Series(data.timelines[i], selection.whole, data.readings[i]),
    })),
    regionThreads: data.lanes ? readLanes(data.lanes, regions, from) : [],
    processes: readProcesses(data),
    ranks: readRanks(report),
    stacks: data.stacks && new Stacks(data.stacks, report, selection),
    timeline: new Timeline(selection),
  };
  for (const {region, spans} of run.regionThreads.flatMap(thread => thread.lanes))
    region.bounds = extent([spans[0].from, spans.at(-1).to, ...(region.bounds ?? [])]);
  // Before anything that shows its sums.
  selection.followers.push(() => run.stacks?.sum());
  run.stacks?.sum();
  run.straggler = findStraggler(run.ranks, rank => rank.computing);
  run.heatMap = data.heat && new HeatMap(run.timeline, run);
  return run;
}

showPage(runTitle, data => {
  const run = readRun(data);
  const {selection, report} = run;
  const resolution = extent([0, ...run.metrics.map(metric => metric.series.step)])[1];
  addEventListener("keydown", event => event.key === "Escape" && selection.clear());
  return [
    runHeader(run),
    findingList(report),
    selectionBar(selection, resolution, report.energy?.valid),
    headline(run),
    runProblems(run),
    ranksSection(run),
    timelineSection(run),
    functionsSection(run),
    regionsSection(run),
    processesSection(run),
    nodesSection(run),
    energySection(run),
    metricsSection(run),
    threadsSection(run),
    machineSection(report),
    run.timeline.tip,
  ];
});
