// The ranks and nodes of a job.
"use strict";

// A rank that waits in MPI spins, so its CPU time alone says little.
const readRanks = ({ranks}) =>
  ranks.map(rank => ({
    ...rank,
    key: `rank ${rank.rank}`,
    label: `rank ${rank.rank}`,
    computing: known(rank.cpu_seconds)
      ? Math.max(rank.cpu_seconds - (rank.mpi_seconds ?? 0), 0)
      : null,
  }));

// The rank that computes longest, if that is well above the median.
function findStraggler(ranks, value) {
  const values = Float64Array.from(ranks.map(value).filter(known)).sort();
  const [median, most] = [values[(values.length - 1) >> 1], values.at(-1)];
  if (!(most > 1.25 * median && most - median > 0.05)) return null;
  return {rank: ranks.find(rank => value(rank) === most).rank, most, median};
}

// A rank that has the most work waits least in a barrier, so only the longest times are told.
function unevenRegions({regions, seconds}) {
  const excess = ({ranks}) => (ranks?.max > 1.5 * ranks?.mean ? ranks.max - ranks.mean : 0);
  return regions
    .filter(region => excess(region) > seconds / 10)
    .sort((a, b) => excess(b) - excess(a))
    .slice(0, 2)
    .map(({path, ranks}) =>
      element(
        "p",
        `${path.at(-1)} takes longest in `,
        element("b", ranks.max_at),
        `: ${quantity(ranks.max, "s")}, against a mean of ${quantity(ranks.mean, "s")}.`,
      ),
    );
}

function rankTable({selection, ranks, report, heatMap}, wanted, state) {
  const selected = heatMap?.selectedColumn("Computing in the selection", true);
  const computing = {title: "Computing", unit: "s", value: rank => rank.computing};
  const {value} = selected ?? computing;
  const straggler = findStraggler(ranks, value);
  const failure = report.job.failure;
  const failedFirst = rank => rank.rank === failure?.rank;
  const ending = rank =>
    rank.signal > 0 ? `signal ${rank.signal}` : `exit status ${rank.exit_status}`;
  const figure = (title, key, unit) => ({title, unit, value: rank => rank[key]});
  const rows = ranks
    .filter(rank => String(rank.rank) === wanted || rank.host.includes(wanted))
    .sort((a, b) => failedFirst(b) - failedFirst(a) || value(b) - value(a) || 0);
  const name = rank => [
    selection.button("rank", rank, rank.label),
    rank.rank === straggler?.rank
      ? mark("straggler", "bad")
      : rank.outlier && mark("outlier", "warn"),
    rank.exit_status > 0 && mark(ending(rank), failedFirst(rank) ? "bad" : "faint"),
  ];
  return [
    ranks
      .filter(failedFirst)
      .map(rank =>
        element("p", element("b.bad", `Rank ${rank.rank} failed first`), `, with ${ending(rank)}.`),
      ),
    straggler &&
      element(
        "p",
        {id: "straggler"},
        element("b", `Rank ${straggler.rank} is the straggler`),
        selected && ` from ${selection.bounds}`,
        `: it computes for ${quantity(straggler.most, "s")}, `,
        `and the median rank for ${quantity(straggler.median, "s")}.`,
      ),
    !straggler && !selected && unevenRegions(report),
    table(
      rows,
      [
        {title: "Rank", text: true, value: rank => rank.label, show: name},
        {title: "Node", text: true, value: rank => rank.host},
        selected,
        ranks.some(rank => known(rank.mpi_seconds)) && computing,
        figure("In MPI", "mpi_seconds", "s"),
        figure("CPU time", "cpu_seconds", "s"),
        figure("Waiting for a CPU", "queue_seconds", "s"),
        figure("Peak memory", "peak_bytes", "B"),
        figure("Elapsed", "seconds", "s"),
      ],
      {noun: "ranks", first: 8, state},
    ),
    selected &&
      element(
        "p.faint",
        `Edges are resolved to ${quantity(selected.resolution, "s")}. `,
        "The other columns are of the whole run.",
      ),
  ];
}

function ranksSection(run) {
  if (run.ranks.length === 0) return null;
  const [holder, state] = [element("div"), {}];
  const show = () =>
    holder.replaceChildren(element("div", rankTable(run, search.value.trim(), state)));
  const search = searchField("Find a rank or node", show);
  run.selection.followers.push(show);
  show();
  return section("Ranks", run.ranks.length > 10 && search, holder);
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

function nodesSection({report: {job}, selection}) {
  if (!job || job.nodes.length < 2) return null;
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
  const ends = (spread, unit) =>
    `${quantity(spread.min, unit)} (${spread.min_at}) to ` +
    `${quantity(spread.max, unit)} (${spread.max_at}), mean ${quantity(spread.mean, unit)}`;
  return section(
    "Nodes",
    [selection.follow(() => selection.scope()), searchField("Find a node", list)],
    factList([["Energy of a node", job.joules && ends(job.joules, "J")]]),
    job.joules?.count > 1 && figure("nodes", () => drawNodes(job.nodes), "Each point is a node."),
    holder,
  );
}
