// The calls of regions over time. Their data comes from report/html_lanes.c.
"use strict";

const MOST_NAMED_REGIONS = 4;

// A lane is one region in one thread. A span is a call, or several that were joined.
function readLanes({threads}, regions, start) {
  return threads.map(thread => {
    const lanes = thread.lanes.map(([row, ...numbers]) => {
      const lane = {region: regions[row], depth: regions[row].path.length - 1, thread, spans: []};
      let [ns, calls] = [0, 0];
      for (let i = 0; i < numbers.length; i += 4) {
        const from = start + (ns += numbers[i]) / 1e9,
          to = start + (ns += numbers[i + 1]) / 1e9;
        const span = {from, to, calls: numbers[i + 2], seconds: numbers[i + 3] / 1e9};
        lane.spans.push({...span, lane, number: calls + 1});
        calls += span.calls;
      }
      return Object.assign(lane, {calls});
    });
    const [from, to] = extent(lanes.flatMap(({spans}) => [spans[0].from, spans.at(-1).to]));
    return {...thread, lanes, from, to, depths: extent(lanes.map(lane => lane.depth))[1] + 1};
  });
}

const fullness = span => (span.to > span.from ? span.seconds / (span.to - span.from) : 1);

// The calls and time of each region in a selection, by region.
function regionTimes(threads, selection) {
  const {from, to} = selection;
  const times = new Map();
  for (const {region, spans} of threads.filter(t => selection.owns(t)).flatMap(t => t.lanes)) {
    for (const span of spans) {
      const inside = Math.min(span.to, to) - Math.max(span.from, from);
      if (inside < 0 || (inside === 0 && span.to > span.from)) continue;
      const share = span.to > span.from ? inside / (span.to - span.from) : 1;
      const sum = times.get(region) ?? times.set(region, {calls: 0, seconds: 0}).get(region);
      sum.calls += Math.ceil(span.calls * share);
      sum.seconds += span.seconds * share;
    }
  }
  return times;
}

class Lanes extends RowView {
  // Threads that follow each other, as subshells do, share rows.
  constructor(timeline, threads, isCut) {
    const bands = [];
    let rows = 0;
    for (const members of packRows(threads)) {
      bands.push({row: rows, members});
      for (const lane of members.flatMap(thread => thread.lanes)) lane.row = rows + lane.depth;
      rows += extent(members.map(thread => thread.depths))[1];
    }
    const lanes = threads.flatMap(thread => thread.lanes);
    const whose = threads.length === 1 ? threadName(threads[0]) : plural(threads.length, "thread");
    const notes = [
      element("span.faint", isCut ? `the first ${whose}` : whose),
      lanes.some(lane => lane.region.untraced) &&
        mark("partial", "warn", "some calls are not drawn"),
    ];
    super(timeline, {id: "lanes", name: "regions", notes, rows, mostHeight: 300});
    Object.assign(this, {bands, lanes, namesRegions: true});
    timeline.regionsAt = time => this.innermostAt(time);
  }

  // Those that hold the time come first, then those within a pixel of it.
  spansAt(time, lanes) {
    const slack = this.timeline.length / this.timeline.width;
    const holds = span => span.from <= time && time < span.to;
    return lanes
      .flatMap(lane =>
        lane.spans.filter(span => span.from - slack <= time && time <= span.to + slack),
      )
      .sort((a, b) => holds(b) - holds(a) || b.lane.depth - a.lane.depth || b.seconds - a.seconds);
  }

  spanAt(time, y) {
    const lanes = this.lanes.filter(lane => lane.row === this.rowAt(y));
    return this.spansAt(time, lanes)[0];
  }

  spanText({lane, number, calls, seconds}) {
    const which =
      calls > 1
        ? `calls ${digits(number)} to ${digits(number + calls - 1)}`
        : `call ${digits(number)}`;
    const place = lane.calls > 1 ? ` (${which} of ${digits(lane.calls)})` : "";
    return `${lane.region.path.join(" / ")}${place}: ${quantity(seconds, "s")}`;
  }

  innermostAt(time) {
    const [threads, regions, chosen] = [new Set(), new Set(), []];
    for (const span of this.spansAt(time, this.lanes)) {
      if (!threads.has(span.lane.thread) && !regions.has(span.lane.region)) {
        chosen.push(span);
        regions.add(span.lane.region);
      }
      threads.add(span.lane.thread);
    }
    const lines = chosen
      .sort((a, b) => a.seconds - b.seconds)
      .map(span => `in ${this.spanText(span)}`);
    const more = lines.length - MOST_NAMED_REGIONS;
    return more > 0 ? [...lines.slice(0, MOST_NAMED_REGIONS), `and ${more} more`] : lines;
  }

  describe(time, y) {
    const span = this.spanAt(time, y);
    return span ? [this.spanText(span), taskName(span.lane.thread)] : this.innermostAt(time);
  }

  choose(time, y) {
    const span = this.spanAt(time, y);
    if (span) this.timeline.zoom([span.from, span.to]);
  }

  // Neighbours that are too narrow for a name get one together.
  paintLane(pen, lane, labels) {
    const name = lane.region.path.at(-1);
    let group = null;
    for (const span of lane.spans) {
      const place = this.place(span.from, span.to);
      if (!place) continue;
      pen.globalAlpha = lane.alpha * (0.3 + 0.7 * fullness(span));
      this.fill(pen, lane.row, place);
      const [left, width] = place;
      if (!group || width > 40 || group.isWide || left > group.right + 10)
        labels.push((group = {row: lane.row, name, left, calls: 0, filled: 0, isWide: width > 40}));
      group.right = left + width;
      group.calls += span.calls;
      group.filled += width * fullness(span);
    }
  }

  paint(pen) {
    const {selection} = this.timeline;
    const paints = Array.from({length: SERIES_COLOURS - 1}, (_, i) => seriesColour(i));
    const labels = [];
    for (const lane of this.lanes) {
      const isChosen =
        selection.kind === "region" ? selection.holds(lane.region) : selection.owns(lane.thread);
      lane.alpha = isChosen ? 0.45 : 0.12;
      pen.fillStyle = paints[lane.region.row % paints.length];
      this.paintLane(pen, lane, labels);
    }
    const written = [];
    const overlap = (a, b) => a.row === b.row && a.left < b.right - 2 && b.left < a.right - 2;
    const wide = this.rowHeight < 11 ? [] : labels.filter(({left, right}) => right - left >= 22);
    for (const label of wide.sort((a, b) => b.filled - a.filled)) {
      if (written.some(other => overlap(label, other))) continue;
      written.push(label);
      const {row, left, right, calls, name} = label;
      this.write(
        pen,
        row,
        [left, right - left],
        calls > 1 ? `${name} \u00d7 ${digits(calls)}` : name,
      );
    }
    if (this.rowHeight >= 11 && this.bands.length > 1)
      for (const {row, members} of this.bands.filter(band => band.members.length === 1))
        this.nameRow(pen, row, shortTaskName(members[0]));
  }
}
