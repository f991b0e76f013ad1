// The figures of a sweep: a metric against a parameter, and energy against time.
"use strict";

const DASHES = ["none", "7 4", "2 3"];
const MOST_POINTS_NAMED = 100;
const PLOT = {left: 76, top: 8, bottom: 300};

// Those that take several values. Each has its `values` in order, their `places` on an axis, and
// its `series`: the configurations that differ in it alone.
function sweptParameters({configurations}) {
  const settings = configurations.flatMap(configuration =>
    Object.entries(configuration.parameters ?? {}).map(([name, value]) => {
      const rest = ` ${configuration.name} `.replace(` ${name}=${value} `, " ").trim();
      return {name, value, number: configuration.numbers[name], configuration, rest};
    }),
  );
  return [...groupBy(settings, setting => setting.name)]
    .map(([name, own]) => {
      const numberOf = new Map(own.map(setting => [setting.value, setting.number]));
      const values = [...numberOf.keys()];
      const isNumeric = [...numberOf.values()].every(known);
      if (isNumeric) values.sort((a, b) => numberOf.get(a) - numberOf.get(b));
      const numbers = values.map((value, i) => (isNumeric ? numberOf.get(value) : i));
      const isLog = isGeometric(numbers);
      const places = new Map(values.map((v, i) => [v, isLog ? Math.log(numbers[i]) : numbers[i]]));
      own.sort((a, b) => places.get(a.value) - places.get(b.value));
      return {name, values, isNumeric, isLog, places, series: groupBy(own, s => s.rest)};
    })
    .filter(({values}) => values.length > 1);
}

// Whether rising numbers, such as 1, 2, 4, 8, are spread more evenly on a log scale.
function isGeometric(numbers) {
  const widestGap = list =>
    extent(list.slice(1).map((next, i) => next - list[i]))[1] / (list.at(-1) - list[0]);
  return (
    numbers[0] > 0 &&
    numbers.at(-1) >= 8 * numbers[0] &&
    widestGap(numbers.map(Math.log)) < widestGap(numbers) - 1e-9
  );
}

// Its ticks are the values as typed, as many as there is room for.
function parameterAxis({values, places, isNumeric}) {
  const ends = isNumeric ? [...places.values()] : [-0.4, values.length - 0.6];
  const x = scale(ends, PLOT.left + 24, figureWidth - 24);
  const labels = distinctLabels(values);
  let free = 0;
  x.ticks = values
    .map((value, i) => ({at: x(places.get(value)), text: labels[i]}))
    .filter(({at, text}) => {
      const half = (CHARACTER_WIDTH * text.length) / 2;
      if (at - half < free) return false;
      free = at + half + 8;
      return true;
    });
  return Object.assign(x, {start: PLOT.left, end: figureWidth - 2});
}

const polyline = (points, stroke, more) =>
  shape("polyline", {
    points: points.map(point => point.map(value => value.toFixed(2))).join(" "),
    fill: "none",
    stroke,
    "stroke-width": 1.6,
    ...more,
  });

function drawParameter(campaign, metric, parameter) {
  const series = [...parameter.series.values()];
  const values = meanBounds(
    series.flat().map(setting => setting.configuration),
    metric,
  );
  const unit = unitOf(values, metric.unit);
  const [x, y] = [parameterAxis(parameter), scale(values, PLOT.bottom, PLOT.top, unit)];
  const key = distinctLabels([...parameter.series.keys()]).map((text, i) => ({
    text,
    paint: seriesColour(i),
    dashes: DASHES[Math.floor(i / SERIES_COLOURS) % DASHES.length],
  }));

  const drawSeries = (settings, index) => {
    const {paint, dashes} = key[index];
    // Side by side, so that intervals do not hide each other.
    const step = Math.min(parameter.isNumeric ? 4 : 12, 40 / series.length);
    const points = settings
      .map(({value, configuration}) => ({
        ...configuration.metrics[metric.name],
        at: x(parameter.places.get(value)) + step * (index - (series.length - 1) / 2),
        title: meanTooltip(configuration, metric),
      }))
      .filter(point => known(point.mean));
    const line = points.map(({at, mean}) => [at, y(mean)]);
    return shape(
      "g",
      {class: "series"},
      parameter.isNumeric && polyline(line, paint, {"stroke-dasharray": dashes}),
      points.map(({at, low, mean, high, title}) =>
        shape(
          "g",
          {class: "interval"},
          tooltip(title),
          errorBar([at, y(low)], [at, y(high)], paint),
          dot(at, y(mean), 3.8, {fill: paint}),
        ),
      ),
    );
  };
  const title = parameter.isLog ? `${parameter.name} (log scale)` : parameter.name;
  const shapes = [
    yAxis(y, x.start, x.end, withUnit(metricTitle(metric), unit)),
    xAxis(x, PLOT.top, PLOT.bottom, title, false),
    series.map(drawSeries),
  ];
  const hasKey = series.length > 1 && series.length <= SERIES_COLOURS * DASHES.length;
  return withKey({height: PLOT.bottom + 46, shapes}, hasKey ? key : []);
}

// Names points, in their order, where a name covers neither a point nor another name.
function pointLabels(points) {
  const taken = points.map(({x, y}) => ({left: x - 4, right: x + 4, y}));
  const isFree = box =>
    box.left > PLOT.left &&
    box.right < figureWidth &&
    box.y > PLOT.top &&
    box.y < PLOT.bottom - 6 &&
    taken.every(o => box.right < o.left || box.left > o.right || Math.abs(box.y - o.y) > 11.5);
  return points.slice(0, MOST_POINTS_NAMED).map(({x, y, text, fill}) => {
    const width = CHARACTER_WIDTH * text.length;
    const box = [-12, 12]
      .flatMap(dy => [x + 7, x - 7 - width].map(left => ({left, right: left + width, y: y + dy})))
      .find(isFree);
    if (!box) return null;
    taken.push(box);
    const [at, anchor] = box.left > x ? [box.left, "start"] : [box.right, "end"];
    return label(at, box.y, text, anchor, {fill, class: "name", ...halo()});
  });
}

function drawFront(campaign) {
  const [time, energy] = ["seconds", "energy"].map(name => metricNamed(campaign, name));
  const front = new Set(campaign.ranking.filter(entry => entry.pareto).map(entry => entry.name));
  const isOnFront = configuration => front.has(configuration.name);
  const shown = campaign.configurations
    .filter(({metrics}) => known(metrics.seconds?.mean) && known(metrics.energy?.mean))
    .sort((a, b) => isOnFront(b) - isOnFront(a) || a.metrics.seconds.mean - b.metrics.seconds.mean);
  const axis = (metric, start, end) => {
    const values = meanBounds(shown, metric);
    const unit = unitOf(values, metric.unit);
    return [scale(values, start, end, unit), withUnit(metricTitle(metric), unit)];
  };
  const [x, xTitle] = axis(time, PLOT.left, figureWidth - 16);
  const [y, yTitle] = axis(energy, PLOT.bottom, PLOT.top);
  const place = ({metrics}) => [x(metrics.seconds.mean), y(metrics.energy.mean)];

  const point = configuration => {
    const {seconds, energy: joules} = configuration.metrics;
    const [cx, cy] = place(configuration);
    const onFront = isOnFront(configuration);
    const paint = seriesColour(onFront ? 0 : 7);
    const title = `${meanTooltip(configuration, energy)}, ${meanText(seconds, time.unit)}`;
    return shape(
      "g",
      {class: onFront ? "interval front" : "interval"},
      tooltip(onFront ? `${title}, on the front` : title),
      shape(
        "g",
        {opacity: onFront ? 1 : 0.45},
        errorBar([x(seconds.low), cy], [x(seconds.high), cy], paint),
        errorBar([cx, y(joules.low)], [cx, y(joules.high)], paint),
      ),
      dot(cx, cy, onFront ? 5 : 3.6, {stroke: paint, fill: onFront ? paint : colour("paper")}),
    );
  };
  const names = shown.map(configuration => {
    const [cx, cy] = place(configuration);
    const fill = colour(isOnFront(configuration) ? "ink" : "faint");
    return {x: cx, y: cy, text: configuration.label, fill};
  });
  return {
    height: PLOT.bottom + 46,
    shapes: [
      yAxis(y, x.start, x.end, yTitle),
      xAxis(x, PLOT.top, PLOT.bottom, xTitle),
      polyline(shown.filter(isOnFront).map(place), seriesColour(0), {"stroke-dasharray": "5 4"}),
      shown.map(point),
      pointLabels(names),
    ],
  };
}
