// A chart of metrics over time, drawn with dygraphs.
"use strict";

const PIXELS_PER_COLUMN = 2;

// A line has a `name`, a `series`, the name of a `colour`, its marks, and perhaps a `summary`,
// which gives the text to show at rest.
class Chart {
  constructor(timeline, {title, name = title, unit, lines, height = 96, fromZero = true, figure}) {
    Object.assign(this, {timeline, fromZero});
    this.lines = lines.map(line => ({...line, shown: element("span")}));
    const wholes = lines.map(line => line.series.over(...timeline.whole));
    const size = extent(wholes.flatMap(whole => [0, -whole?.min, whole?.max]))[1];
    this.unit = unitFor(size, unit);
    this.holder = element("div");
    this.holder.style.cssText = `height: ${height}px; width: 100%`;
    this.plot = element("div.plot", this.holder);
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
    timeline.add(this, name);
  }

  legendOf(line) {
    if (this.lines.length === 1 && !line.named) return element("span.faint", line.shown);
    const swatch = element("span.swatch");
    swatch.style.background = `var(--${line.colour})`;
    return element("span", swatch, line.name, marks(line), " ", element("span.faint", line.shown));
  }

  // The visible buckets, merged until a peak is wide enough to see.
  findColumns() {
    const {whole, range, length, width} = this.timeline;
    const bucket = extent(this.lines.map(line => line.series.step))[0];
    const step = bucket * Math.max(Math.round(((length / bucket) * PIXELS_PER_COLUMN) / width), 1);
    const [first, last] = range.map(time => (time - whole[0]) / step);
    const columns = [];
    for (let i = Math.floor(first); i < last; i++) {
      const [from, to] = [i, i + 1].map(edge => whole[0] + edge * step);
      columns.push({from, to, figures: this.lines.map(line => line.series.column(from, to))});
    }
    return columns;
  }

  // The readings themselves, once there is room to tell them apart.
  findReadings() {
    const {range, width} = this.timeline;
    const readings = this.lines[0].series.readings;
    const first = readings.findLastIndex(({time}) => time <= range[0]);
    const last = readings.findIndex(({time}) => time >= range[1]);
    const some = readings.slice(Math.max(first, 0), last < 0 ? undefined : last + 1);
    return some.length > 0 && some.length < width / 6 ? some : null;
  }

  // Each value holds for its column, also before a gap, where dygraphs' own plotter draws none.
  plotLine({drawingContext: pen, dygraph: graph, color, seriesIndex}) {
    const top = value => graph.toDomYCoord(value / this.unit.divisor);
    const [band, line, dots] = [new Path2D(), new Path2D(), new Path2D()];
    for (const {time, value} of this.readings ?? []) {
      const x = graph.toDomXCoord(time);
      line.lineTo(x, top(value));
      dots.rect(x - 1.5, top(value) - 1.5, 3, 3);
    }
    let joined = false;
    for (const {from, to, figures} of this.readings ? [] : this.columns) {
      const shown = figures[seriesIndex];
      const [left, right] = [from, to].map(time => graph.toDomXCoord(time));
      if (shown) {
        band.rect(left, top(shown.max), right - left, top(shown.min) - top(shown.max));
        line[joined ? "lineTo" : "moveTo"](left, top(shown.mean));
        line.lineTo(right, top(shown.mean));
      }
      joined = Boolean(shown);
    }
    Object.assign(pen, {fillStyle: color, strokeStyle: color, lineWidth: 1.4, lineJoin: "round"});
    pen.globalAlpha = this.lines.length > 1 ? 0.2 : 0.3;
    pen.fill(band);
    pen.globalAlpha = 1;
    pen.stroke(line);
    pen.fill(dots);
  }

  valueRange() {
    const values =
      this.readings?.map(reading => reading.value) ??
      this.columns.flatMap(({figures}) => figures.flatMap(shown => [shown?.min, shown?.max]));
    const [low, high] = extent(this.fromZero ? [0, ...values] : values).map(
      value => value / this.unit.divisor,
    );
    if (low > high) return [0, 1];
    const margin = 0.12 * (high - low || Math.abs(high)) || 1;
    return [low === 0 ? 0 : low - margin, high + margin];
  }

  fixedOptions() {
    const valueText = value =>
      Math.abs(value) < 1e6 ? digits(value, 6) : inUnit(value, unitFor(value, ""));
    return {
      labels: ["time", ...this.lines.map((_, i) => `line ${i}`)],
      legend: "never",
      showLabelsOnHighlight: false,
      highlightCircleSize: 0,
      interactionModel: {}, // the timeline has the mouse
      yRangePad: 2,
      rightGap: PLOT_RIGHT,
      plotter: event => this.plotLine(event),
      axes: {
        x: {
          ticker: () => this.timeline.ticks().map(v => ({v, label: `${v} s`})),
          axisLabelWidth: 80,
          axisLabelFontSize: 11,
        },
        y: {
          ticker: (low, high, pixels) =>
            roundTicks(low, high, pixels / 28).map(v => ({v, label: valueText(v)})),
          axisLabelWidth: AXIS_WIDTH,
          axisLabelFontSize: 11,
        },
      },
    };
  }

  draw() {
    this.columns = this.findColumns();
    this.readings = this.findReadings();
    const options = {
      dateWindow: [...this.timeline.range],
      valueRange: this.valueRange(),
      colors: this.lines.map(line => colour(line.colour)),
      gridLineColor: colour("rule"),
      gridLineWidth: 1,
      axisLineColor: colour("rule"),
    };
    if (this.graph) {
      if (this.width !== this.timeline.width) this.graph.resize();
      this.graph.updateOptions(options);
    } else {
      // plotLine draws from the columns, so dygraphs needs only something to make axes for.
      const ends = this.timeline.whole.map(time => [time, ...this.lines.map(() => 0)]);
      this.graph = new Dygraph(this.holder, ends, {...this.fixedOptions(), ...options});
    }
    this.width = this.timeline.width;
    this.point(null);
  }

  valueAt(time, index) {
    const text = value => inUnit(value, this.unit);
    if (this.readings) {
      const reading = this.lines[index].series.readingNear(time);
      return `${text(reading.value)}, read at ${this.timeline.rounded(reading.time)} s`;
    }
    const shown = this.columns?.findLast(({from}) => from <= time)?.figures[index];
    const hasBand = this.lines.length === 1 && shown && text(shown.min) !== text(shown.max);
    return hasBand
      ? `mean ${text(shown.mean)} (${text(shown.min)} to ${text(shown.max)})`
      : text(shown?.mean);
  }

  describe(time) {
    return this.lines.map((line, i) => `${line.name}: ${this.valueAt(time, i)}`);
  }

  point(time) {
    this.lines.forEach((line, i) => {
      line.shown.textContent = time === null ? (line.summary?.() ?? "") : this.valueAt(time, i);
    });
  }

  remove() {
    this.timeline.views.delete(this);
    this.graph?.destroy();
    this.node.remove();
  }
}
