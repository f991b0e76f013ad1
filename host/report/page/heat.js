// The heat map of ranks or threads against time. Its data comes from report/html_heat.c.
"use strict";

const SAMPLES_A_CELL = 5;

class HeatMap extends RowView {
  constructor(timeline, {report, heat, ranks, processes, straggler}) {
    const metric = report.metrics[heat.metric];
    const what = metric?.name ?? "computing, without waiting in MPI or OpenMP";
    const top = element("span");
    const notes = [
      element("span.faint", what),
      element("span.legend.faint", element("span", "0", element("span.ramp"), top)),
    ];
    const name = heat.of_ranks ? "ranks" : "threads";
    super(timeline, {id: "heat", name, notes, rows: heat.rows.length, mostHeight: 260});
    Object.assign(this, {ranks, processes, straggler, top, ofRanks: heat.of_ranks});
    this.unit = rateUnit(metric?.unit ?? "s");
    this.list = heat.rows.sort((a, b) => a.rank - b.rank || a.pid - b.pid || a.tid - b.tid);
    this.columns = this.list[0].levels.length;
    this.step = (timeline.whole[1] - timeline.whole[0]) / this.columns;
    // Cells of a sample or two would show only chance.
    const least = metric ? 0 : SAMPLES_A_CELL * report.stacks.period_seconds;
    this.joined = 1;
    while (this.joined * this.step < least && this.joined < this.columns / 8) this.joined *= 2;
    this.cells = this.columns / this.joined;
    const length = this.joined * this.step;
    this.rates = this.list.map(row =>
      Float32Array.from(
        {length: this.cells},
        (_, i) => this.sum(row, i * this.joined, (i + 1) * this.joined) / length,
      ),
    );
    const busy = Float32Array.from(
      this.rates.flatMap(rates => [...rates].filter(rate => rate > 0)),
    ).sort();
    this.most = busy[Math.floor(busy.length * 0.98)] ?? 1;
    top.textContent = `${digits(this.most, 2)} ${this.unit}`;
  }

  // Between two places among the columns. NaN if nothing is known there.
  sum({levels, step}, first, last) {
    let sum = NaN;
    for (let i = Math.floor(first); i < last; i++)
      if (known(levels[i]))
        sum = (sum || 0) + levels[i] * (Math.min(last, i + 1) - Math.max(first, i));
    return sum * step * this.step;
  }

  // A column for a table of ranks or threads, while a span of time is selected.
  selectedColumn(title, ofRanks) {
    const {selection, whole} = this.timeline;
    if (selection.kind !== "time" || ofRanks !== this.ofRanks || this.unit !== "CPUs") return null;
    const keyOf = ({rank, tid}) => (ofRanks ? rank : tid);
    const [first, last] = [selection.from, selection.to].map(time => (time - whole[0]) / this.step);
    const sums = new Map(this.list.map(row => [keyOf(row), this.sum(row, first, last)]));
    return {title, unit: "s", value: task => sums.get(keyOf(task)) ?? null, resolution: this.step};
  }

  describe(time, y) {
    const row = this.rowAt(y);
    const cell = Math.floor((time - this.timeline.whole[0]) / (this.step * this.joined));
    if (!this.list[row]) return [];
    return [`${taskName(this.list[row])}: ${digits(this.rates[row][cell], 2)} ${this.unit}`];
  }

  choose(_, y) {
    const row = this.list[this.rowAt(y)];
    const item = this.ofRanks
      ? this.ranks.find(({rank}) => rank === row?.rank)
      : this.processes.find(({pid}) => pid === row?.pid);
    if (item) this.timeline.selection.toggle(this.ofRanks ? "rank" : "process", item);
  }

  // A pixel for each cell. Rows that share a line of pixels show the busiest, so none can hide.
  image() {
    const lines = Math.min(this.rows, Math.ceil(this.rows * this.rowHeight));
    const canvas = element("canvas", {width: this.cells, height: lines});
    const pen = canvas.getContext("2d");
    const image = pen.createImageData(this.cells, lines);
    this.rates.forEach((rates, row) => {
      const start = Math.floor((row * lines) / this.rows) * this.cells;
      const strength = this.timeline.selection.owns(this.list[row]) ? 255 : 70;
      rates.forEach((rate, i) => {
        const alpha = known(rate) ? strength * Math.min(0.05 + rate / this.most, 1) : 0;
        image.data[4 * (start + i) + 3] = Math.max(image.data[4 * (start + i) + 3], alpha);
      });
    });
    pen.putImageData(image, 0, 0);
    Object.assign(pen, {globalCompositeOperation: "source-in", fillStyle: seriesColour(1)});
    pen.fillRect(0, 0, this.cells, lines);
    return canvas;
  }

  paint(pen) {
    const {range, whole, length, width} = this.timeline;
    const image = this.image(),
      cellsASecond = this.cells / (whole[1] - whole[0]);
    pen.imageSmoothingEnabled = false;
    const source = [(range[0] - whole[0]) * cellsASecond, 0, length * cellsASecond, image.height];
    pen.drawImage(image, ...source, PLOT_LEFT, 0, width, this.rows * this.rowHeight);
    const named = this.list.findIndex(row => this.ofRanks && row.rank === this.straggler?.rank);
    const every = Math.ceil(13 / this.rowHeight);
    this.list.forEach((row, i) => {
      if (this.rowHeight >= 8) pen.clearRect(PLOT_LEFT, (i + 1) * this.rowHeight - 1, width, 1);
      if (i === named) this.nameRow(pen, i, shortTaskName(row), colour("bad"));
      else if (i % every === 0 && (named < 0 || Math.abs(i - named) >= every))
        this.nameRow(pen, i, shortTaskName(row));
    });
  }
}
