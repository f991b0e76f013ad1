// Figures in SVG, which stay sharp in print and can be saved for a paper.
"use strict";

const FIGURE_WIDTH = 1060;
const CHARACTER_WIDTH = 7.2;

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes))
    node.setAttribute(name, typeof value === "number" ? +value.toFixed(2) : value);
  children
    .flat(Infinity)
    .filter(Boolean)
    .forEach(child => node.append(child));
  return node;
}

// XML cannot hold control characters.
const xmlText = text => text.replace(/[\x00-\x1f\ufffe\uffff]/g, "\ufffd");
const tooltip = text => shape("title", {}, xmlText(text));
const segment = (x1, y1, x2, y2, stroke, more) => shape("line", {x1, y1, x2, y2, stroke, ...more});
const dot = (cx, cy, r, more, title) =>
  shape("circle", {cx, cy, r, ...more}, title && tooltip(title));
const label = (x, y, text, anchor, more) =>
  shape(
    "text",
    {x, y, dy: "0.35em", "text-anchor": anchor, fill: colour("faint"), ...more},
    xmlText(text),
  );

// Maps `values`, with a margin, to the pixels from `start` to `end`. Its ticks are round numbers.
function scale(values, start, end, unit = {divisor: 1}) {
  let [low, high] = extent(values);
  if (low > high) [low, high] = [0, 1];
  // Values that differ only by rounding would give ticks without end.
  const isFlat = high - low <= Math.abs(high) * 1e-9;
  const margin = isFlat ? Math.abs(high) * 0.05 || 1 : (high - low) * 0.06;
  [low, high] = [(low - margin) / unit.divisor, (high + margin) / unit.divisor];
  const rough = (high - low) / Math.max(4, Math.abs(end - start) / 80);
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find(factor => factor * decade >= rough * 0.8);
  const first = Math.ceil(low / step);
  const place = shown => start + ((shown - low) / (high - low)) * (end - start);
  const at = value => place(value / unit.divisor);
  const places = Math.min(Math.max(-Math.floor(Math.log10(step) + 1e-9), 0), 20);
  at.ticks = Array.from(
    {length: Math.floor(high / step) - first + 1},
    (_, i) => (first + i) * step + 0,
  ).map(tick => ({value: tick, at: place(tick), text: decimals(tick, places)}));
  return Object.assign(at, {start, end});
}

const withUnit = (title, unit) => (unit.name ? `${title} (${unit.name})` : title);

function xAxis(x, top, bottom, title, grid = true) {
  return [
    x.ticks.map(({at, text}) => [
      segment(at, grid ? top : bottom, at, bottom + 4, colour("rule")),
      label(at, bottom + 14, text, "middle"),
    ]),
    segment(x.start, bottom, x.end, bottom, colour("faint")),
    label((x.start + x.end) / 2, bottom + 34, title, "middle", {fill: colour("ink")}),
  ];
}

// Values against their position, from 1. A point has `y`, `style` and `title`.
function scatter(points, xTitle, yTitle, unitName, ...overlays) {
  const [left, top, bottom] = [76, 8, 190];
  const values = points.map(point => point.y);
  const unit = unitFor(extent(values.map(Math.abs))[1], unitName);
  const x = scale([1, points.length], left, FIGURE_WIDTH - 10);
  x.ticks = x.ticks
    .filter(tick => Number.isInteger(tick.value) && tick.value >= 1)
    .map(tick => ({...tick, text: digits(tick.value)}));
  const y = scale(values, bottom, top, unit);
  const radius = points.length > 400 ? 1.8 : 3.2;
  return {
    height: bottom + 46,
    shapes: [
      y.ticks.map(({at, text}) => [
        segment(left, at, x.end, at, colour("rule")),
        label(left - 6, at, text, "end"),
      ]),
      label(0, 0, withUnit(yTitle, unit), "middle", {
        transform: `translate(10 ${(top + bottom) / 2}) rotate(-90)`,
        fill: colour("ink"),
      }),
      xAxis(x, top, bottom, xTitle, false),
      overlays.map(overlay => overlay(x, y)),
      points.map(
        (point, i) => known(point.y) && dot(x(i + 1), y(point.y), radius, point.style, point.title),
      ),
    ],
  };
}

function saveFigure(svg, name) {
  const file = new Blob([new XMLSerializer().serializeToString(svg)], {type: "image/svg+xml"});
  element("a", {href: URL.createObjectURL(file), download: `${name}.svg`}).click();
}

// `draw` gives the `height` and the `shapes`. It is called whenever the page is redrawn.
function figure(name, draw, caption) {
  const holder = element("div");
  drawings.add(() => {
    const {height, shapes} = draw();
    holder.replaceChildren(
      shape(
        "svg",
        {
          viewBox: `0 0 ${FIGURE_WIDTH} ${height}`,
          role: "img",
          "aria-label": caption,
          "font-family": "Helvetica, Arial, sans-serif",
          "font-size": 13,
        },
        shape("rect", {width: FIGURE_WIDTH, height, fill: colour("paper")}),
        shapes,
      ),
    );
  });
  const save = element(
    "button",
    {onclick: () => saveFigure(holder.firstChild, name)},
    "Save as SVG",
  );
  return element(
    "figure",
    {id: `figure-${name}`},
    holder,
    element("figcaption", caption, " ", save),
  );
}
