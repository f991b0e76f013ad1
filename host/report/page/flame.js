// The flame graph, with its search, and the table of functions.
"use strict";

const FRAME_HEIGHT = 18;
const NARROWEST_FRAME = 0.003; // of the width
const MOST_FRAMES = 1200;

class FlameGraph {
  constructor(stacks) {
    Object.assign(this, {stacks, measure: "time", wanted: "", root: stacks.nodes[0]});
    this.modules = new Map([["", 0]]); // in the order of their colours
    this.frames = element("div.frames", {
      tabIndex: 0,
      role: "application",
      ariaLabel: "Flame graph",
      onclick: ({target}) => target.call && this.zoom(target.call),
      onpointerover: ({target}) => target.call && this.read(target.call),
      onkeydown: event => this.press(event),
    });
    this.reading = element("p.faint.brief", {id: "flame-reading", role: "status"});
    this.matched = element("span.faint", {id: "flame-matched"});
    this.node = element("figure", {id: "flame"}, element("div.flame", this.frames), this.reading);
  }

  zoom(node) {
    this.root = node;
    this.draw();
  }

  text(amount) {
    const whole = this.stacks.nodes[0][this.measure];
    const unit = this.measure === "time" ? this.stacks.unit : "J";
    return `${quantity(amount, unit)}, ${percent(amount / whole)}`;
  }

  read(node) {
    const {name, module} = node.called;
    this.current?.frame?.classList.remove("current");
    this.current = node;
    node.frame?.classList.add("current");
    const place = module && ` (${module})`;
    this.reading.textContent = `${this.text(node[this.measure])}: ${name}${place}`;
  }

  press(event) {
    const drawn = nodes => nodes?.filter(node => node.frame?.isConnected) ?? [];
    const node = this.current,
      siblings = drawn(node.parent?.children);
    const next = own(
      {
        ArrowUp: node.parent,
        ArrowDown: highest(drawn(node.children), child => child[this.measure]),
        ArrowLeft: siblings[siblings.indexOf(node) - 1],
        ArrowRight: siblings[siblings.indexOf(node) + 1],
      },
      event.key,
    );
    if (event.key === "Enter") this.zoom(node);
    if (!next) return;
    event.preventDefault();
    this.read(next);
    next.frame?.scrollIntoView({block: "nearest"});
  }

  matches(called) {
    return called.name.toLowerCase().includes(this.wanted);
  }

  // A match within a match counts once.
  matchedAmount() {
    let amount = 0;
    for (const node of this.stacks.nodes.slice(1)) {
      node.inMatch = node.parent.inMatch || this.matches(node.called);
      if (node.inMatch && !node.parent.inMatch) amount += node[this.measure];
    }
    return amount;
  }

  // The callers of the root, and the widest of its callees. Places are shares of the width.
  layOut() {
    const whole = this.root[this.measure];
    const inside = [{node: this.root, left: 0, width: 1}];
    for (let {node, left} of inside)
      for (const child of node.children) {
        const width = child[this.measure] / whole;
        if (width >= NARROWEST_FRAME) inside.push({node: child, left, width});
        left += width;
      }
    const boxes = inside.sort((a, b) => b.width - a.width).slice(0, MOST_FRAMES);
    for (let node = this.root.parent; node; node = node.parent)
      boxes.push({node, left: 0, width: 1});
    return boxes;
  }

  frameOf({node, left, width}) {
    const {name, module} = node.called;
    const frame = document.createElement("div");
    if (!this.modules.has(module)) this.modules.set(module, this.modules.size);
    const isMatch = this.wanted && node.parent && this.matches(node.called);
    frame.className = "frame";
    if (isMatch) frame.classList.add("match");
    if (!this.wanted) frame.classList.add(`hue-${this.modules.get(module) % SERIES_COLOURS}`);
    const top = node.depth * FRAME_HEIGHT;
    frame.style.cssText = `left: ${100 * left}%; width: ${100 * width}%; top: ${top}px`;
    if (width > 0.02) frame.textContent = name;
    frame.title = name;
    frame.call = node;
    return (node.frame = frame);
  }

  draw() {
    const top = this.stacks.nodes[0];
    if (!(this.root[this.measure] > 0)) this.root = top;
    const boxes = top[this.measure] > 0 ? this.layOut() : [];
    this.frames.replaceChildren(...boxes.map(box => this.frameOf(box)));
    const depth = extent([-1, ...boxes.map(box => box.node.depth)])[1];
    this.frames.style.height = `${(depth + 1) * FRAME_HEIGHT}px`;
    this.matched.textContent = this.wanted && `Matched: ${this.text(this.matchedAmount())}`;
    this.read(this.root);
    if (boxes.length === 0) this.reading.textContent = "No stack sample lies in this selection.";
  }
}

function functionTable(flame, state) {
  const {stacks} = flame;
  const whole = stacks.nodes[0].time;
  const self = flame.measure === "time" ? "selfTime" : "selfJoules";
  const rows = stacks.functions.filter(called => called.time > 0 && flame.matches(called));
  return table(
    rows.sort((a, b) => b[self] - a[self]),
    [
      {title: "Function", text: true, value: called => called.name},
      {title: "Module", text: true, value: called => called.module},
      {title: "Self", unit: stacks.unit, value: called => called.selfTime},
      {
        title: "Share",
        value: called => called.selfTime,
        show: called => percent(called.selfTime / whole),
      },
      {title: "Inclusive", unit: stacks.unit, value: called => called.time},
      stacks.hasEnergy && {title: "Self energy", unit: "J", value: called => called.selfJoules},
      stacks.hasEnergy && {title: "Energy", unit: "J", value: called => called.joules},
    ],
    {noun: "functions", first: 8, state},
  );
}

function functionsSection({stacks, selection, report}) {
  if (!stacks) return null;
  const flame = new FlameGraph(stacks);
  const [functions, state] = [element("div"), {}];
  const show = () => {
    flame.draw();
    functions.replaceChildren(functionTable(flame, state));
  };
  const measure = chooser("Measure of the flame graph", ["time", "energy"], 0, choice => {
    flame.measure = choice ? "joules" : "time";
    show();
  });
  const search = searchField("Find a function", wanted => {
    flame.wanted = wanted.toLowerCase();
    show();
  });
  selection.followers.push(show);
  show();
  const notes = () => [
    "Callers are above, and a colour is a module. Click to zoom. Times are CPU time, from samples.",
    stacks.hasEnergy &&
      " Energy is an estimate: each interval's joules are divided among its samples.",
    report.stacks.partial && ` Partial: ${report.stacks.partial}.`,
    SMALL_CALLS.time > 0 &&
      ` ${SMALL_CALLS.name} are callees too small for the page; \`metrihost report\` has them.`,
    selection.kind === "time" && ` Edges are resolved to ${quantity(stacks.resolution, "s")}.`,
  ];
  return section(
    "Functions",
    [
      selection.follow(() => selection.scope("time", "region", "process", "rank")),
      flame.matched,
      search,
      stacks.hasEnergy && measure,
    ],
    flame.node,
    functions,
    selection.follow(() => element("p.faint", notes())),
  );
}
