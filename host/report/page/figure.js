// Figures in SVG, which stay sharp in print and can be saved for a paper.
"use strict";

const SAVED_WIDTH = 1060;
const CHARACTER_WIDTH = 7.2;
const LINE_HEIGHT = 15;

// If not, a figure waits until it is scrolled into view, or printed.
let drawsOutOfSight = true;

// Of the figure that is being drawn. It follows the window, so that text keeps its size.
let figureWidth = SAVED_WIDTH;
const isNarrow = () => figureWidth < 700;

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

// Keeps text readable where it crosses a line.
const halo = () => ({stroke: colour("paper"), "stroke-width": 4, "paint-order": "stroke"});

// Lines of at most `room` characters, which end at a space where there is one.
const wrap = (text, room) =>
  xmlText(text).match(new RegExp(`.{1,${room}}(?: |$)|.{1,${room}}`, "gsu")) ?? [""];

// Lines that are centred on `y`.
const paragraph = (x, y, lines, anchor) =>
  shape(
    "text",
    {class: "name", "text-anchor": anchor, fill: colour("ink"), ...halo()},
    lines.map((line, i) =>
      shape("tspan", {x, y: y + LINE_HEIGHT * (i - (lines.length - 1) / 2), dy: "0.35em"}, line),
    ),
  );

// Level or upright, with caps. There is none if an end is unknown.
function errorBar([x1, y1], [x2, y2], paint) {
  if (!known(x1 + y1 + x2 + y2)) return null;
  const at = (x, y) => `${x.toFixed(2)} ${y.toFixed(2)}`;
  const cap = (x, y) => `M${at(x, y)}${y1 === y2 ? "m0 -4v8" : "m-4 0h8"}`;
  const d = `M${at(x1, y1)}L${at(x2, y2)}${cap(x1, y1)}${cap(x2, y2)}`;
  return shape("path", {d, fill: "none", stroke: paint, "stroke-width": 1.5});
}

// Maps `values`, with a margin, to the pixels from `start` to `end`. Its ticks are round numbers.
function scale(values, start, end, unit = {divisor: 1}) {
  let [low, high] = extent(values);
  if (low > high) [low, high] = [0, 1];
  // Values that differ only by rounding would give ticks without end.
  const isFlat = high - low <= Math.abs(high) * 1e-9;
  const margin = isFlat ? Math.abs(high) * 0.05 || 1 : (high - low) * 0.06;
  const lowest = low === 0 && !isFlat ? 0 : low - margin;
  [low, high] = [lowest / unit.divisor, (high + margin) / unit.divisor];
  const tickSpacing = end > start ? 80 : 48; // an upright axis runs towards lower pixels
  const rough = (high - low) / Math.max(3, Math.abs(end - start) / tickSpacing);
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find(factor => factor * decade >= rough * 0.8);
  const first = Math.ceil(low / step);
  const place = shown => start + ((shown - low) / (high - low)) * (end - start);
  const at = value => (known(value) ? place(value / unit.divisor) : NaN);
  const places = Math.min(Math.max(-Math.floor(Math.log10(step) + 1e-9), 0), 20);
  at.ticks = Array.from(
    {length: Math.floor(high / step) - first + 1},
    (_, i) => (first + i) * step + 0,
  ).map(tick => ({value: tick, at: place(tick), text: decimals(tick, places)}));
  return Object.assign(at, {start, end});
}

const unitOf = (values, unitName) => unitFor(extent(values.map(Math.abs))[1], unitName);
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

function yAxis(y, left, right, title) {
  return [
    y.ticks.map(({at, text}) => [
      segment(left, at, right, at, colour("rule")),
      label(left - 6, at, text, "end"),
    ]),
    label(0, 0, title, "middle", {
      transform: `translate(10 ${(y.start + y.end) / 2}) rotate(-90)`,
      fill: colour("ink"),
    }),
  ];
}

// Adds a key below a drawing. An entry has a `text`, a `paint` and, if it is a line, `dashes`.
function withKey({height, shapes}, entries) {
  const [left, swatch] = [isNarrow() ? 4 : 76, 30];
  const room = Math.floor((figureWidth - left - swatch) / CHARACTER_WIDTH);
  let [x, top, bottom] = [left, height, height];
  const key = entries.map(({text, paint, dashes}) => {
    const lines = wrap(text, room);
    const width = swatch + CHARACTER_WIDTH * (lines.length > 1 ? room : text.length);
    if (x + width > figureWidth) [x, top] = [left, bottom];
    const [start, y] = [x, top + (LINE_HEIGHT * lines.length) / 2];
    x += width + 16;
    bottom = Math.max(bottom, top + LINE_HEIGHT * lines.length + 4);
    return [
      dashes && segment(start, y, start + 24, y, paint, {"stroke-dasharray": dashes}),
      dot(start + 12, y, 4, {fill: paint}),
      paragraph(start + swatch, y, lines, "start"),
    ];
  });
  return {height: bottom, shapes: [shapes, shape("g", {class: "key"}, key)]};
}

// Points with no titles, as one path of dots for each colour, with each pixel once.
function cloud(points, x, y) {
  const paths = new Map();
  for (const point of points) {
    const paint = point.style.stroke ?? point.style.fill;
    if (!paths.has(paint)) paths.set(paint, new Set());
    paths.get(paint).add(`M${Math.round(x(point.x))} ${Math.round(y(point.y))}h2`);
  }
  return [...paths].map(([stroke, dots]) =>
    shape("path", {d: [...dots].join(""), stroke, "stroke-width": 2}),
  );
}

// A point has `y`, `style` and `title`, and an `x` unless that is its position, from 1.
function scatter(points, xTitle, yTitle, unitName, ...overlays) {
  const [left, top, bottom] = [76, 8, 190];
  const values = points.map(point => point.y);
  const unit = unitOf(values, unitName);
  const placed = points.map((point, i) => ({x: i + 1, ...point}));
  const drawn = placed.filter(point => known(point.y));
  const x = scale([1, placed.at(-1)?.x], left, figureWidth - 16);
  x.ticks = x.ticks
    .filter(tick => Number.isInteger(tick.value) && tick.value >= 1)
    .map(tick => ({...tick, text: digits(tick.value)}));
  const y = scale(values, bottom, top, unit);
  const radius = points.length > 400 ? 1.8 : 3.2;
  return {
    height: bottom + 46,
    shapes: [
      yAxis(y, left, x.end, withUnit(yTitle, unit)),
      xAxis(x, top, bottom, xTitle, false),
      overlays.map(overlay => overlay(x, y)),
      drawn.some(point => point.title)
        ? drawn.map(point => dot(x(point.x), y(point.y), radius, point.style, point.title))
        : cloud(drawn, x, y),
    ],
  };
}

function drawFigure(draw, width, caption) {
  figureWidth = width;
  const {height, shapes} = draw();
  return shape(
    "svg",
    {
      viewBox: `0 0 ${width} ${height}`,
      role: "img",
      "aria-label": xmlText(caption),
      "font-family": "Helvetica, Arial, sans-serif",
      "font-size": 13,
    },
    shape("rect", {width, height, fill: colour("paper")}),
    shapes,
  );
}

// A saved figure is for paper: light and of one width, whatever the screen shows.
function saveFigure(draw, caption, nameParts) {
  const root = document.documentElement.dataset;
  const theme = root.theme;
  root.theme = "light";
  const svg = drawFigure(draw, SAVED_WIDTH, caption);
  root.theme = theme;
  const file = new Blob([new XMLSerializer().serializeToString(svg)], {type: "image/svg+xml"});
  const name = nameParts.join("-").replace(/[^\p{L}\p{N}_-]+/gu, "_");
  element("a", {href: URL.createObjectURL(file), download: `${name}.svg`}).click();
}

// Left and right step through all that has a tooltip; up and down through the means alone.
function readByKeys(holder, reading) {
  let current = null;
  const show = node => {
    current?.style.removeProperty("outline");
    current = node;
    current?.style.setProperty("outline", "2px solid var(--ink)");
    reading.textContent = current?.querySelector("title").textContent ?? "";
  };
  holder.onblur = () => show(null);
  holder.onkeydown = event => {
    const all = [...holder.querySelectorAll("title")].map(title => title.parentNode);
    const place = all.indexOf(current);
    const isMean = node => node.classList.contains("interval");
    const moves = new Map([
      ["ArrowRight", () => all[place + 1]],
      ["ArrowLeft", () => all[place - 1]],
      ["ArrowDown", () => all.slice(place + 1).find(isMean)],
      ["ArrowUp", () => all.slice(0, Math.max(place, 0)).reverse().find(isMean)],
      ["Home", () => all[0]],
      ["End", () => all.at(-1)],
    ]);
    const next = !event.altKey && moves.get(event.key)?.();
    if (!next) return;
    event.preventDefault();
    show(next);
    next.scrollIntoView({block: "nearest"});
  };
}

// `draw` gives the `height` and the `shapes`. It is called whenever the page is redrawn.
// `subject` gives what the figure shows at the moment, as words for the name of its file.
function figure(name, draw, caption, subject = () => []) {
  const holder = element("div", {
    tabIndex: 0,
    role: "group",
    ariaLabel: "Figure. The arrow keys read its values.",
  });
  const reading = element("output");
  readByKeys(holder, reading);
  let [isStale, isInSight] = [true, false];
  const refresh = () => {
    const isPrinting = document.documentElement.classList.contains("printing");
    if (!isStale || !(drawsOutOfSight || isInSight || isPrinting)) return;
    isStale = false;
    holder.replaceChildren(drawFigure(draw, Math.max(holder.clientWidth, 320), caption));
  };
  drawings.add(() => {
    isStale = true;
    refresh();
  });
  new IntersectionObserver(entries => {
    isInSight = entries.at(-1).isIntersecting;
    refresh();
  }).observe(holder);
  const save = () => saveFigure(draw, caption, [name, ...subject()]);
  return element(
    "figure",
    {id: `figure-${name}`},
    holder,
    reading,
    element("figcaption", caption, " ", element("button", {onclick: save}, "Save as SVG")),
  );
}
