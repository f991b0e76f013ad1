// What every page uses. Text from a trace enters the page only as text nodes.
"use strict";

const FIRST_ROWS = 16;
const SERIES_COLOURS = 8;

// element("td.text", {title: "..."}, child, "text"). Null and false children are left out.
function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const child of children.flat(Infinity)) {
    if (child?.constructor === Object) Object.assign(node, child);
    else if (child != null && child !== false) node.append(child);
  }
  return node;
}

function section(title, controls, ...content) {
  return element(
    "section",
    {id: title.toLowerCase().replaceAll(" ", "-")},
    element("div.heading", element("h2", title), controls),
    content,
  );
}

function chooser(label, names, chosen, onChoice) {
  const select = element(
    "select",
    {ariaLabel: label},
    names.map(name => element("option", name)),
  );
  select.selectedIndex = Math.max(chosen, 0);
  select.onchange = () => onChoice(select.selectedIndex);
  return select;
}

function searchField(label, onSearch) {
  const field = element("input", {type: "search", placeholder: label, ariaLabel: label});
  field.oninput = () => onSearch(field.value.trim());
  return field;
}

const own = (object, key) => (object && Object.hasOwn(object, key) ? object[key] : undefined);

// Colours

const colours = new Map(); // since asking for a style makes the browser work all styles out
function colour(name) {
  const root = document.documentElement;
  const key = `${root.dataset.theme} ${root.className} ${name}`;
  if (!colours.has(key))
    colours.set(key, getComputedStyle(root).getPropertyValue(`--${name}`).trim());
  return colours.get(key);
}
const seriesName = index => `series-${index % SERIES_COLOURS}`;
const seriesColour = index => colour(seriesName(index));

// Drawings hold their colours and width, so they are made again when either changes.
const drawings = new Set();
const redraw = () => drawings.forEach(draw => draw());

function themeButton() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const button = element("button", {id: "theme"});
  const setDark = dark => {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    button.textContent = dark ? "Light" : "Dark";
    redraw();
  };
  button.onclick = () => setDark(document.documentElement.dataset.theme !== "dark");
  system.onchange = () => setDark(system.matches);
  addEventListener("beforeprint", () => setPrinting(true));
  addEventListener("afterprint", () => setPrinting(false));
  addEventListener("resize", redraw);
  setDark(system.matches);
  return button;
}

// Numbers. One that is unknown is null or undefined, and shows as a dash, never as 0.

const known = Number.isFinite;
const DASH = "\u2013";
const numberFormats = []; // which are slow to make

function digits(value, count = 4) {
  if (!known(value)) return DASH;
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e15)) return value.toExponential(count - 1);
  const significant = size >= 10 ** count ? 0 : count;
  numberFormats[significant] ??= new Intl.NumberFormat(
    "en-US",
    significant ? {maximumSignificantDigits: count} : {maximumFractionDigits: 0},
  );
  return numberFormats[significant].format(value);
}

const decimalFormats = [];
function decimals(value, count) {
  const options = {minimumFractionDigits: count, maximumFractionDigits: count};
  return (decimalFormats[count] ??= new Intl.NumberFormat("en-US", options)).format(value);
}

// The prefixed unit in which numbers of about `size` read best, and what to divide them by.
function unitFor(size, unit) {
  const plain = unit.replace(/^(#|1)(?=\/|$)/, "").replace("*", "\u00b7");
  const pick = (step, prefixes, one, name) => {
    const wanted = size ? Math.floor(Math.log(Math.abs(size)) / Math.log(step) + 1e-9) : 0;
    const index = Math.min(Math.max((wanted || 0) + one, 0), prefixes.length - 1);
    return {divisor: step ** (index - one), name: prefixes[index] + name};
  };
  if (/^(B|[Bb]ytes?)(\/s)?$/.test(plain))
    return pick(1024, ["", "Ki", "Mi", "Gi", "Ti"], 0, plain.replace(/^[Bb]ytes?/, "B"));
  if (plain === "s") return pick(1000, ["n", "\u00b5", "m", ""], 3, plain);
  if (/^(J|W|V|A|Hz)$/.test(plain)) return pick(1000, ["\u00b5", "m", "", "k", "M", "G"], 2, plain);
  if (plain === "/s" || plain === "") return pick(1000, ["", "k", "M", "G", "T"], 0, plain);
  return {divisor: 1, name: plain};
}

const inUnit = (value, {divisor, name}) =>
  known(value) ? `${digits(value / divisor)} ${name}`.trim() : DASH;

function quantity(value, unit = "") {
  return /^[#1]?$/.test(unit) ? digits(value) : inUnit(value, unitFor(value, unit));
}

// For where every digit of a large count would not fit, or would not be true.
const roughly = (value, unit) =>
  Math.abs(value) >= 1e6 ? inUnit(value, unitFor(value, unit)) : quantity(value, unit);

const RATE_UNITS = new Map([
  ["J", "W"],
  ["s", "CPUs"],
]);
const rateUnit = unit => RATE_UNITS.get(unit) ?? `${unit}/s`;
const percent = (share, count = 3) => (known(share) ? `${digits(100 * share, count)}%` : DASH);
const plural = (count, noun) => `${digits(count)} ${noun}${count === 1 ? "" : "s"}`;

// Math.min(...numbers) would overflow the stack on a long list.
function extent(numbers) {
  return numbers
    .filter(known)
    .reduce(([low, high], x) => [Math.min(low, x), Math.max(high, x)], [Infinity, -Infinity]);
}

// Parts of a page

const mark = (text, tone, title = "") => element(`span.mark.${tone}`, {title}, text);

// A label for each reason why a figure is less than exact.
function marks(figure) {
  return [
    ["invalid", "bad"],
    ["partial", "warn"],
    ["estimate", "warn"],
  ]
    .filter(([kind]) => figure?.[kind])
    .map(([kind, tone]) => mark(kind, tone, String(figure[kind])));
}

function pageHeader(title, details) {
  return element(
    "header",
    element(
      "div",
      element("h1", title),
      element("p.faint", details.filter(Boolean).join(" \u00b7 ")),
    ),
    themeButton(),
  );
}

const tile = (label, value, ...note) =>
  element(
    "div.tile",
    element("span.faint", label),
    element("strong", value),
    element("span.faint", note),
  );

// Puts the first items in `parent`, and gives a button for the rest.
function showFirst(count, parent, items, build, noun) {
  const add = some => some.forEach(item => parent.append(build(item)));
  const shown = items.length > count + 2 ? count : items.length;
  add(items.slice(0, shown));
  if (shown === items.length) return null;
  const button = element("button.more", `Show all ${digits(items.length)} ${noun}`);
  button.onclick = () => {
    button.remove();
    add(items.slice(shown));
    redraw();
  };
  return button;
}

// Each has a `severity` (loss, warning or note), a `text`, and perhaps a `source`.
function problemList(problems) {
  const tones = {loss: "bad", warning: "warn", note: "faint"};
  const rank = problem => Object.keys(tones).indexOf(problem.severity);
  const list = element("ul.problems", {id: "problems"});
  const item = ({severity, source, text}) =>
    element("li", mark(severity, tones[severity] ?? "warn"), source ? `${source}: ${text}` : text);
  const sorted = [...problems].sort((a, b) => rank(a) - rank(b));
  return problems.length > 0 && [list, showFirst(6, list, sorted, item, "problems")];
}

// A column has a `title` and a `value` of a row, by which it sorts. A column of numbers has a
// `unit` or `show`; any other is `text`. One with nothing known is left out. `remark` gives a line
// to go under a row. A table that is made again keeps its order and length through `state`.
function table(rows, allColumns, options = {}) {
  const {noun = "rows", sortable = true, first = FIRST_ROWS, remark, state = {}} = options;
  const present = value => value != null && value !== "" && !Number.isNaN(value);
  const columns = allColumns.filter(
    column => column && rows.some(row => present(column.value(row))),
  );
  if (rows.length === 0) return element("p.faint", `No ${noun}.`);
  const kind = (tag, column) => (column.text ? `${tag}.text` : tag);
  const content = (column, row) =>
    column.show
      ? column.show(row)
      : column.text
        ? column.value(row)
        : quantity(column.value(row), column.unit);
  const line = row => {
    const lines = new DocumentFragment();
    lines.append(
      element(
        "tr",
        columns.map(c => element(kind("td", c), content(c, row))),
      ),
    );
    if (remark?.(row))
      lines.append(
        element("tr.remark", element("td.text.faint", {colSpan: columns.length}, remark(row))),
      );
    return lines;
  };

  const ordered = () => {
    const {value, text} = columns.find(column => column.title === state.sortedBy) ?? {};
    if (!value) return rows;
    const order = text ? new Intl.Collator("en", {numeric: true}).compare : (a, b) => a - b;
    return rows
      .filter(row => present(value(row)))
      .sort((a, b) => (state.rising ? 1 : -1) * order(value(a), value(b)))
      .concat(rows.filter(row => !present(value(row))));
  };
  const body = element("tbody"),
    more = element("div", {onclick: ({target}) => (state.showsAll ||= target !== more)});
  const fill = () => {
    heads.forEach((head, i) => {
      if (columns[i].title !== state.sortedBy) head.removeAttribute("aria-sort");
      else head.ariaSort = state.rising ? "ascending" : "descending";
    });
    body.replaceChildren();
    more.replaceChildren(
      showFirst(state.showsAll ? Infinity : first, body, ordered(), line, noun) ?? "",
    );
  };
  const sortBy = ({title, text}) => {
    state.rising = state.sortedBy === title ? !state.rising : Boolean(text);
    state.sortedBy = title;
    fill();
  };
  const heads = columns.map(column =>
    sortable
      ? element(
          `${kind("th", column)}.sortable`,
          {onclick: () => sortBy(column)},
          element("button.link", column.title),
        )
      : element(kind("th", column), column.title),
  );
  fill();
  return element(
    "div",
    element("div.scroll", element("table", element("thead", element("tr", heads)), body)),
    more,
  );
}

// Paper cannot scroll, so the page is drawn at its width, and wide tables shrink to it.
function setPrinting(isPrinting) {
  document.documentElement.classList.toggle("printing", isPrinting);
  redraw();
  for (const {firstChild: table, clientWidth} of document.querySelectorAll(".scroll")) {
    table.style.zoom = "";
    if (isPrinting && table.offsetWidth > clientWidth)
      table.style.zoom = (0.97 * clientWidth) / table.offsetWidth;
  }
}

function factList(pairs) {
  return element(
    "dl",
    pairs
      .filter(([, value]) => value != null && value !== "")
      .map(([key, value]) => [element("dt", key), element("dd", String(value))]),
  );
}

function showPage(title, build) {
  const data = JSON.parse(document.getElementById("data").textContent);
  document.title = `${title(data)} \u2013 metrihost`;
  document.body.append(
    element("main", build(data)),
    element("footer", `Made by ${document.querySelector("meta[name=generator]").content}`),
  );
  redraw();
}
