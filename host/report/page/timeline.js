// Charts over time, which share one zoom and one cursor.
"use strict";

const AXIS_WIDTH = 50;
const PLOT_LEFT = AXIS_WIDTH + 6; // dygraphs adds room for its ticks
const PLOT_RIGHT = 12;
const PIXELS_PER_COLUMN = 2;
const LANE_HEIGHT = 19;

// `runs` has [buckets, mean] or [buckets, mean, min, max] for each stretch of equal buckets.
function unpack(runs) {
  return runs.flatMap(([count, mean, min = mean, max = mean]) =>
    Array(count).fill(known(mean) ? [min, mean, max] : null),
  );
}

// The [min, mean, max] of the buckets between two shares of the whole, or null.
function mergeBuckets(buckets, from, to) {
  const first = Math.floor(from * buckets.length + 1e-6);
  const some = buckets
    .slice(first, Math.max(Math.ceil(to * buckets.length - 1e-6), first + 1))
    .filter(Boolean);
  return some.length === 0
    ? null
    : [
        extent(some.map(bucket => bucket[0]))[0],
        some.reduce((sum, bucket) => sum + bucket[1], 0) / some.length,
        extent(some.map(bucket => bucket[2]))[1],
      ];
}

class Timeline {
  constructor(from, to) {
    this.whole = this.range = [from, Math.max(to, from + 1e-9)];
    this.charts = new Set();
    this.reset = element(
      "button",
      {id: "reset-zoom", disabled: true, onclick: () => this.zoom(this.whole)},
      "Reset zoom",
    );
    drawings.add(() => this.charts.forEach(chart => chart.draw()));
  }

  zoom([from, to]) {
    const [start, end] = this.whole;
    const length = Math.min(Math.max(to - from, (end - start) * 1e-5), end - start);
    from = Math.min(Math.max(from, start), end - length);
    this.reset.disabled = length >= (end - start) * (1 - 1e-9);
    this.range = this.reset.disabled ? this.whole : [from, from + length];
    this.charts.forEach(chart => chart.draw());
  }

  // `time` is null once the pointer has left.
  point(time) {
    this.charts.forEach(chart => chart.point?.(time));
  }

  timeText(time) {
    const length = this.range[1] - this.range[0];
    return `${+time.toFixed(Math.min(Math.max(2 - Math.floor(Math.log10(length)), 0), 12))} s`;
  }
}

// A line has a `name`, `runs`, the name of a `colour`, its marks, and a `summary` to show at rest.
class Chart {
  constructor(timeline, {title, unit, lines, height = 96, fromZero = true, figure}) {
    Object.assign(this, {timeline, height, fromZero});
    this.lines = lines.map(line => ({...line, buckets: unpack(line.runs), shown: element("span")}));
    const [low, high] = extent(this.lines.flatMap(line => line.buckets.flat()));
    this.unit = unitFor(Math.max(-low, high, 0), unit);
    this.plot = element("div.plot");
    this.node = element(
      "figure.chart",
      element(
        "div.chart-title",
        element("b", title),
        element("span.faint", this.unit.name),
        marks(figure),
        element(
          "span.legend",
          this.lines.map(line => this.legendOf(line)),
        ),
      ),
      this.plot,
    );
    timeline.charts.add(this);
    this.point(null);
  }

  legendOf(line) {
    if (this.lines.length === 1 && !line.named) return element("span.faint", line.shown);
    const swatch = element("span.swatch");
    swatch.style.background = `var(--${line.colour})`;
    return element("span", swatch, line.name, marks(line), " ", element("span.faint", line.shown));
  }

  // The visible buckets, merged until a peak is wide enough to see. The rows at both ends keep
  // the whole run in the data, which is what dygraphs zooms out to.
  rows() {
    const {
      whole: [start, end],
      range,
    } = this.timeline;
    const count = extent(this.lines.map(line => line.buckets.length))[1];
    const [first, last] = range.map(time => ((time - start) / (end - start)) * count);
    const width = Math.max(this.plot.clientWidth - PLOT_LEFT - PLOT_RIGHT, 100);
    const step = Math.max(Math.round(((last - first) * PIXELS_PER_COLUMN) / width), 1);
    const timeOf = bucket => start + ((end - start) * Math.min(bucket, count)) / count;
    const gaps = this.lines.map(() => [NaN, NaN, NaN]);
    const rows = [];
    let bucket = Math.floor(first / step) * step;
    for (; bucket < Math.min(last, count); bucket += step)
      rows.push([
        timeOf(bucket),
        ...this.lines.map(
          (line, i) =>
            mergeBuckets(line.buckets, bucket / count, (bucket + step) / count)?.map(
              value => value / this.unit.divisor,
            ) ?? gaps[i],
        ),
      ]);
    rows.push([timeOf(bucket), ...rows.at(-1).slice(1)]);
    return [[start, ...gaps], ...rows, [end, ...gaps]];
  }

  // Each value holds for its column, also before a gap, where dygraphs' own plotter draws none.
  plotLine({drawingContext: pen, dygraph: graph, color, seriesIndex}) {
    const top = value => graph.toDomYCoord(value);
    const band = new Path2D(),
      line = new Path2D();
    let joined = false;
    this.data.slice(0, -1).forEach((row, i) => {
      const [min, mean, max] = row[seriesIndex + 1];
      const [left, right] = [row[0], this.data[i + 1][0]].map(time => graph.toDomXCoord(time));
      if (known(mean)) {
        band.rect(left, top(max), right - left, top(min) - top(max));
        line[joined ? "lineTo" : "moveTo"](left, top(mean));
        line.lineTo(right, top(mean));
      }
      joined = known(mean);
    });
    Object.assign(pen, {fillStyle: color, strokeStyle: color, lineWidth: 1.4, lineJoin: "round"});
    pen.globalAlpha = this.lines.length > 1 ? 0.2 : 0.3;
    pen.fill(band);
    pen.globalAlpha = 1;
    pen.stroke(line);
  }

  valueRange() {
    const values = this.data.flatMap(([, ...cells]) => cells.flat());
    const [low, high] = extent(this.fromZero ? [0, ...values] : values);
    if (low > high) return [0, 1];
    const margin = 0.12 * (high - low || Math.abs(high)) || 1;
    return [low === 0 ? 0 : low - margin, high + margin];
  }

  fixedOptions() {
    const followZoom = graph => {
      const range = graph.xAxisRange();
      if (range.some((time, i) => time !== this.timeline.range[i]) && !this.drawing)
        queueMicrotask(() => this.timeline.zoom(range));
    };
    return {
      labels: ["time", ...this.lines.map((_, i) => `line ${i}`)],
      customBars: true,
      legend: "never",
      showLabelsOnHighlight: false,
      highlightCircleSize: 0,
      yRangePad: 2,
      rightGap: PLOT_RIGHT,
      panEdgeFraction: 1e-9,
      plotter: event => this.plotLine(event),
      drawCallback: followZoom,
      axes: {
        x: {
          axisLabelFormatter: time => this.timeline.timeText(time),
          pixelsPerLabel: 80,
          axisLabelWidth: 80,
          axisLabelFontSize: 11,
        },
        y: {
          axisLabelFormatter: value =>
            Math.abs(value) < 1e6 ? digits(value, 6) : inUnit(value, unitFor(value, "")),
          pixelsPerLabel: 24,
          axisLabelWidth: AXIS_WIDTH,
          axisLabelFontSize: 11,
        },
      },
    };
  }

  create(options) {
    this.plot.style.height = `${this.height}px`;
    this.plot.style.width = "100%";
    this.graph = new Dygraph(this.plot, this.data, {...this.fixedOptions(), ...options});
    this.cursor = this.plot.appendChild(element("div.cursor", {hidden: true}));
    this.plot.onmousemove = event =>
      this.timeline.point(
        this.graph.toDataXCoord(event.clientX - this.plot.getBoundingClientRect().left),
      );
    this.plot.onmouseleave = () => this.timeline.point(null);
  }

  draw() {
    if (!this.node.isConnected) return;
    this.data = this.rows();
    const options = {
      dateWindow: [...this.timeline.range],
      valueRange: this.valueRange(),
      colors: this.lines.map(line => colour(line.colour)),
      gridLineColor: colour("rule"),
      gridLineWidth: 1,
      axisLineColor: colour("rule"),
    };
    this.drawing = true;
    this.graph?.resize();
    if (this.graph) this.graph.updateOptions({...options, file: this.data});
    else this.create(options);
    this.drawing = false;
  }

  point(time) {
    const inside =
      time !== null &&
      this.graph &&
      time >= this.timeline.range[0] &&
      time < this.timeline.range[1];
    const row = inside && this.data.findLast(([start]) => start <= time);
    const text = value => inUnit(value * this.unit.divisor, this.unit);
    this.lines.forEach((line, i) => {
      const [min, mean, max] = row ? row[i + 1] : [];
      const spread = this.lines.length === 1 && min < max ? ` (${text(min)} to ${text(max)})` : "";
      line.shown.textContent = row ? text(mean) + spread : (line.summary ?? "");
    });
    if (this.cursor) this.cursor.hidden = !inside;
    if (inside) this.cursor.style.left = `${this.graph.toDomXCoord(time)}px`;
  }

  remove() {
    this.timeline.charts.delete(this);
    this.graph?.destroy();
    this.node.remove();
  }
}

// The calls of one thread's regions. A span is [depth, name, from, to, calls]: calls too short to
// draw are merged, and have the name -1 if theirs differ.
class Lanes {
  constructor(timeline, names, title, spans) {
    Object.assign(this, {timeline, names, spans});
    this.height = LANE_HEIGHT * (extent(spans.map(([depth]) => depth))[1] + 1);
    this.canvas = element("canvas.lanes", {
      onmousemove: event => this.describe(this.spanAt(event), this.timeAt(event)),
      onmouseleave: () => this.describe(null, null),
      onclick: event => timeline.zoom(this.spanAt(event)?.slice(2, 4) ?? timeline.whole),
    });
    this.shown = element("span.legend.faint");
    this.node = element(
      "figure",
      element("div.chart-title", element("b", "regions"), element("span.faint", title), this.shown),
      this.canvas,
    );
    timeline.charts.add(this);
  }

  get secondsPerPixel() {
    const [from, to] = this.timeline.range;
    return (to - from) / (this.canvas.clientWidth - PLOT_LEFT - PLOT_RIGHT);
  }

  timeAt({offsetX}) {
    return this.timeline.range[0] + (offsetX - PLOT_LEFT) * this.secondsPerPixel;
  }

  spanAt(event) {
    const time = this.timeAt(event),
      slack = this.secondsPerPixel;
    return this.spans.find(
      ([depth, , from, to]) =>
        depth === Math.floor(event.offsetY / LANE_HEIGHT) &&
        time > from - slack &&
        time < to + slack,
    );
  }

  nameOf([, name, , , calls]) {
    return calls > 1
      ? `${digits(calls)} \u00d7 ${this.names[name] ?? "short regions"}`
      : this.names[name];
  }

  describe(span, time) {
    this.shown.textContent = span
      ? `${this.nameOf(span)}: spans ${quantity(span[3] - span[2], "s")}`
      : "";
    this.timeline.point(time);
  }

  draw() {
    const {canvas, height} = this;
    canvas.style.height = `${height}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `12px ${getComputedStyle(canvas).fontFamily}`;
    const [start, end] = this.timeline.range,
      perPixel = this.secondsPerPixel,
      ink = colour("ink");
    const paints = Array.from({length: SERIES_COLOURS}, (_, i) => seriesColour(i));
    for (const span of this.spans.filter(([, , from, to]) => to >= start && from <= end)) {
      const [depth, name, from, to] = span;
      const [left, right] = [Math.max(from, start), Math.min(to, end)].map(
        time => PLOT_LEFT + (time - start) / perPixel,
      );
      Object.assign(pen, {globalAlpha: 0.38, fillStyle: paints.at(name % (SERIES_COLOURS - 1))});
      pen.fillRect(left, depth * LANE_HEIGHT, Math.max(right - left - 1, 1), LANE_HEIGHT - 2);
      Object.assign(pen, {globalAlpha: 1, fillStyle: ink});
      if (right - left > 20 && pen.measureText(this.nameOf(span)).width < right - left - 8)
        pen.fillText(this.nameOf(span), left + 4, depth * LANE_HEIGHT + 13);
    }
  }
}
