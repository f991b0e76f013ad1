// The processes of a run: a chart of their lives, and their table.
"use strict";

// Joins what write_processes in report/html.c gives with the processes that have metrics.
function readProcesses({processes, report}) {
  const found = new Map();
  const add = process => {
    const key = `process ${process.rank ?? null} ${process.pid} ${process.from ?? ""}`;
    found.set(key, {...process, key, label: `process ${taskName({...process, tid: process.pid})}`});
  };
  const measured = new Map(
    report.processes.map(each => [`${each.rank ?? null} ${each.pid}`, each]),
  );
  for (const [rank, pid, name, words, start, life, cpu, peak, read, written] of processes) {
    const command = words ? `${name} ${words}` : name;
    const bounds = [start / 1e9, (start + life) / 1e9];
    add({
      ...measured.get(`${rank} ${pid}`),
      ...{rank, pid, name, command, bounds, from: bounds[0], to: bounds[1], seconds: life / 1e9},
      ...{cpu_seconds: known(cpu) ? cpu / 1e9 : null, peak_bytes: peak, read, written},
    });
    measured.delete(`${rank} ${pid}`);
  }
  measured.forEach(add);
  return [...found.values()];
}

const highest = (items, value) =>
  items.reduce((best, item) => (value(item) > (best ? value(best) : 0) ? item : best), null);

class ProcessChart extends RowView {
  constructor(timeline, processes) {
    const packed = packRows(processes);
    const slowest = highest(processes, process => process.cpu_seconds),
      largest = highest(processes, process => process.peak_bytes);
    const {selection} = timeline;
    const example = (title, process, figure) =>
      process &&
      element(
        "span",
        `${title}: `,
        selection.button("process", process, `${process.name} (${process.pid})`),
        `, ${figure(process)}`,
      );
    const examples = selection.follow(() => [
      example("Slowest", slowest, process => quantity(process.cpu_seconds, "s")),
      example("Largest", largest, process => quantity(process.peak_bytes, "B")),
    ]);
    examples.className = "legend";
    const notes = [element("span.faint", "the busier, the darker"), examples];
    super(timeline, {
      id: "process-chart",
      name: "processes",
      notes,
      rows: packed.length,
      mostHeight: 260,
    });
    const byTime = [...processes].sort((a, b) => b.cpu_seconds - a.cpu_seconds);
    this.programs = [...new Set(byTime.map(process => process.name))].slice(0, SERIES_COLOURS - 1);
    Object.assign(this, {packed, outlined: [slowest, largest]});
  }

  processAt(time, y) {
    const slack = this.timeline.length / this.timeline.width;
    return this.packed[this.rowAt(y)]?.find(
      ({from, to}) => from - slack <= time && time <= to + slack,
    );
  }

  describe(time, y) {
    const process = this.processAt(time, y);
    if (!process) return [];
    const {name, pid, command, seconds, cpu_seconds: cpu, peak_bytes: peak} = process;
    return [
      `${command ?? name} (${pid})`,
      `${quantity(seconds, "s")}; CPU time ${quantity(cpu, "s")}; ` +
        `peak memory ${quantity(peak, "B")}`,
    ];
  }

  choose(time, y) {
    const process = this.processAt(time, y);
    if (process) this.timeline.selection.toggle("process", process);
  }

  paint(pen) {
    const {selection} = this.timeline;
    const paints = Array.from({length: SERIES_COLOURS}, (_, i) => seriesColour(i));
    this.packed.forEach((processes, row) => {
      for (const process of processes) {
        const place = this.place(process.from, process.to);
        if (!place) continue;
        const busy = Math.min(process.cpu_seconds / process.seconds, 1) || 0;
        pen.fillStyle = paints.at(this.programs.indexOf(process.name));
        pen.globalAlpha = selection.owns(process) ? 0.14 + 0.5 * Math.sqrt(busy) : 0.07;
        this.fill(pen, row, place);
        this.write(pen, row, place, process.command ?? process.name);
        Object.assign(pen, {globalAlpha: 1, strokeStyle: this.ink});
        if (
          selection.kind === "process" ? selection.holds(process) : this.outlined.includes(process)
        )
          pen.strokeRect(place[0], row * this.rowHeight + 0.5, place[1], this.rowHeight - 2);
      }
    });
  }
}

function processesSection({selection, processes, report, counts}) {
  const state = {};
  const byTime = [...processes].sort((a, b) => b.cpu_seconds - a.cpu_seconds);
  const isShown = process =>
    selection.kind === "time"
      ? !(process.to < selection.from || process.from > selection.to)
      : selection.kind !== "rank" || selection.owns(process);
  const figure = (title, key, unit) => ({title, unit, value: process => process[key]});
  const columns = [
    {
      title: "Process",
      text: true,
      value: process => process.name,
      show: process => [
        selection.button("process", process, process.name),
        process.command !== process.name &&
          element("div.faint.brief", {title: process.command ?? ""}, process.command),
      ],
    },
    idColumn("rank"),
    idColumn("pid"),
    figure("Start", "from", "s"),
    figure("Elapsed", "seconds", "s"),
    figure("CPU time", "cpu_seconds", "s"),
    figure("Peak memory", "peak_bytes", "B"),
    ...taskMetricColumns(report.metrics, processes),
  ];
  return (
    processes.length > 1 &&
    selection.follow(() =>
      section(
        "Processes",
        [
          selection.kind === "time" &&
            element("span.faint", "figures of their whole lives; alive in"),
          selection.scope("time", "rank"),
        ],
        table(byTime.filter(isShown), columns, {noun: "processes", first: 8, state}),
        cutNote(
          processes.length,
          report.window ? 0 : counts.processes,
          "slowest, longest and largest",
          "processes",
        ),
      ),
    )
  );
}
