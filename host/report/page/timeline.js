// The time axis that all charts share: its zoom, its cursor, and the mouse and keys that move them.
"use strict";

const AXIS_WIDTH = 58;
const PLOT_LEFT = AXIS_WIDTH + 6; // dygraphs adds room for its ticks
const PLOT_RIGHT = 12;
const AXIS_HEIGHT = 18;
const LEAST_DRAG = 4;

// Round numbers from `low` to `high`: about `count`, and at least two.
function roundTicks(low, high, count) {
  const rough = (high - low) / Math.max(count, 2);
  const decade = 10 ** Math.floor(Math.log10(rough));
  const between = step => {
    const first = Math.ceil(low / step - 1e-9);
    const length = Math.min(Math.floor(high / step + 1e-9) - first + 1, 100);
    return Array.from({length}, (_, i) => +((first + i) * step).toPrecision(12) + 0);
  };
  const ticks = between(decade * [1, 2, 5, 10].find(factor => factor * decade >= rough * 0.75));
  return ticks.length >= 2 ? ticks : between(decade);
}

// A view has a `plot`, `draw()`, and `describe(time, y)`, which gives lines of text. It may have
// `point(time)`, `choose(time, y)` for a click, and a `rowHeight`.
class Timeline {
  constructor(selection) {
    this.selection = selection;
    this.whole = this.range = selection.whole;
    this.views = new Set();
    this.regionsAt = _time => [];
    this.tip = element("div", {id: "tip", hidden: true, role: "status"});
    drawings.add(() => this.draw());
    selection.followers.push(() => {
      if (selection.kind === "all") this.range = this.whole;
      if (selection.kind === "time") this.range = [selection.from, selection.to];
      this.draw();
    });
  }

  draw() {
    this.point(null);
    const shown = [...this.views].filter(view => view.plot.isConnected);
    this.width = Math.max((shown[0]?.plot.clientWidth ?? 0) - PLOT_LEFT - PLOT_RIGHT, 100);
    shown.forEach(view => view.draw());
  }

  get length() {
    return this.range[1] - this.range[0];
  }

  xOf(time) {
    return PLOT_LEFT + ((time - this.range[0]) / this.length) * this.width;
  }

  timeAt(x) {
    return this.range[0] + Math.min(Math.max((x - PLOT_LEFT) / this.width, 0), 1) * this.length;
  }

  ticks() {
    return roundTicks(...this.range, this.width / 100);
  }

  // With as many decimals as tell a thousandth of `length`.
  rounded(time, length = this.length) {
    return +time.toFixed(Math.min(Math.max(3 - Math.floor(Math.log10(length)), 0), 9));
  }

  zoom([from, to]) {
    const [start, end] = this.whole;
    const length = Math.min(Math.max(to - from, (end - start) * 1e-5, 1e-8), end - start);
    if (length >= (end - start) * (1 - 1e-9)) return this.selection.clear();
    from = Math.min(Math.max(from, start), end - length);
    this.selection.set("time", null, [
      Math.max(this.rounded(from, length), start),
      Math.min(this.rounded(from + length, length), end),
    ]);
  }

  // `time` is null once the pointer has left.
  point(time, view, y) {
    this.tip.hidden = time === null;
    for (const each of this.views) {
      each.point?.(time);
      each.cursor.hidden = time === null;
      if (time !== null) each.cursor.style.left = `${this.xOf(time)}px`;
    }
    if (time === null) return;
    this.tip.replaceChildren(
      element("b", `${this.rounded(time)} s`),
      ...[...view.describe(time, y), ...(view.namesRegions ? [] : this.regionsAt(time))].map(line =>
        element("div", line),
      ),
    );
    const box = view.plot.getBoundingClientRect();
    const x = box.left + this.xOf(time),
      {offsetWidth: width, offsetHeight: height} = this.tip;
    this.tip.style.left = `${Math.max(x + 14 + width < innerWidth ? x + 14 : x - 14 - width, 0)}px`;
    this.tip.style.top = `${Math.min(box.top + y + 14, innerHeight - height)}px`;
  }

  add(view, name) {
    this.views.add(view);
    view.cursor = element("div.cursor", {hidden: true});
    view.band = element("div.band", {hidden: true});
    view.plot.append(view.cursor, view.band);
    Object.assign(view.plot, {tabIndex: 0, role: "application", ariaLabel: `${name} over time`});
    this.followPointer(view);
    this.followKeys(view);
  }

  followPointer(view) {
    const {plot, band} = view;
    const place = ({clientX, clientY}) => {
      const box = plot.getBoundingClientRect();
      return [clientX - box.left, clientY - box.top];
    };
    let start = null;
    const dragged = x => [this.timeAt(Math.min(start, x)), this.timeAt(Math.max(start, x))];
    plot.onpointerdown = event => {
      if (event.button !== 0) return;
      [start] = place(event);
      plot.setPointerCapture(event.pointerId);
    };
    plot.onpointermove = event => {
      const [x, y] = place(event);
      this.point(this.timeAt(x), view, y);
      band.hidden = start === null || event.shiftKey;
      if (band.hidden) return;
      const [left, right] = dragged(x).map(time => this.xOf(time));
      Object.assign(band.style, {left: `${left}px`, width: `${right - left}px`});
    };
    plot.onpointerup = event => {
      const [x, y] = place(event);
      if (start === null) return;
      if (Math.abs(x - start) < LEAST_DRAG) view.choose?.(this.timeAt(x), y);
      else if (event.shiftKey) this.pan((start - x) / this.width);
      else this.zoom(dragged(x));
      plot.onpointercancel();
    };
    plot.onpointercancel = () => {
      start = null;
      band.hidden = true;
    };
    plot.onpointerleave = plot.onblur = () => this.point(null);
    plot.ondblclick = () => this.selection.clear();
  }

  pan(share) {
    this.zoom(this.range.map(time => time + share * this.length));
  }

  followKeys(view) {
    let [share, row] = [0.5, 0];
    const time = () => this.range[0] + share * this.length;
    const y = () => (row + 0.5) * (view.rowHeight ?? 40);
    const scale = factor => this.zoom(this.range.map(end => time() + (end - time()) * factor));
    const move = (step, pans) =>
      pans ? this.pan(step / 4) : (share = Math.min(Math.max(share + step / 50, 0), 0.999));
    const actions = {
      ArrowLeft: event => move(-1, event.shiftKey),
      ArrowRight: event => move(1, event.shiftKey),
      ...(view.choose && {
        ArrowUp: () => (row = Math.max(row - 1, 0)),
        ArrowDown: () => (row = Math.min(row + 1, view.rows - 1)),
        Enter: () => view.choose(time(), y()),
      }),
      "+": () => scale(0.5),
      "=": () => scale(0.5),
      "-": () => scale(2),
    };
    view.plot.onkeydown = event => {
      if (!own(actions, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      actions[event.key](event);
      this.point(time(), view, y());
    };
  }
}

// A view of rows on a canvas. A subclass has `paint(pen)`.
class RowView {
  constructor(timeline, {id, name, notes, rows, mostHeight}) {
    Object.assign(this, {timeline, rows, rowHeight: Math.min(18, mostHeight / rows)});
    this.canvas = element("canvas");
    this.plot = element("div.plot", this.canvas);
    this.node = element(
      "figure",
      {id},
      element("div.chart-title", element("b", name), notes),
      this.plot,
    );
    timeline.add(this, name);
  }

  rowAt(y) {
    return Math.floor(y / this.rowHeight);
  }

  // The left and the width of what is in view of a span; null if nothing is.
  place(from, to) {
    const [start, end] = this.timeline.range;
    if (to < start || from > end) return null;
    const left = this.timeline.xOf(Math.max(from, start));
    return [left, this.timeline.xOf(Math.min(to, end)) - left];
  }

  fill(pen, row, [left, width]) {
    const gap = this.rowHeight >= 5 ? 1 : 0;
    pen.fillRect(
      left,
      row * this.rowHeight,
      Math.max(width - (width > 3), 1),
      this.rowHeight - gap,
    );
  }

  // Shortens the text to the width, and leaves it out if too little would stay.
  write(pen, row, [left, width], text) {
    if (this.rowHeight < 11 || width < 22) return;
    const kept = Math.floor((text.length * (width - 6)) / pen.measureText(text).width);
    Object.assign(pen, {globalAlpha: 1, fillStyle: this.ink, textAlign: "left"});
    if (kept >= Math.min(text.length, 4))
      pen.fillText(
        kept < text.length ? `${text.slice(0, kept - 2)}\u2026` : text,
        left + 3,
        (row + 0.5) * this.rowHeight,
      );
  }

  nameRow(pen, row, text, paint = this.faint) {
    Object.assign(pen, {globalAlpha: 1, fillStyle: paint, textAlign: "right"});
    pen.fillText(text, AXIS_WIDTH, Math.max((row + 0.5) * this.rowHeight, 6), AXIS_WIDTH);
  }

  draw() {
    const {canvas, timeline} = this;
    const height = this.rows * this.rowHeight;
    canvas.style.height = `${height + AXIS_HEIGHT}px`;
    canvas.width = (timeline.width + PLOT_LEFT + PLOT_RIGHT) * devicePixelRatio;
    canvas.height = (height + AXIS_HEIGHT) * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(this, {ink: colour("ink"), faint: colour("faint")});
    Object.assign(pen, {font: "11px system-ui, sans-serif", textBaseline: "middle"});
    Object.assign(pen, {fillStyle: this.faint, textAlign: "center"});
    for (const time of timeline.ticks()) pen.fillText(`${time} s`, timeline.xOf(time), height + 10);
    this.paint(pen);
  }
}

// Puts each item, which has `from` and `to`, in the first row that is free by then.
function packRows(items) {
  const rows = [];
  for (const item of [...items].sort((a, b) => a.from - b.from)) {
    const free = rows.find(row => row.at(-1).to <= item.from);
    if (free) free.push(item);
    else rows.push([item]);
  }
  return rows;
}
