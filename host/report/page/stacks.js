// The call tree of the stack samples, and its sums in a selection. See report/html_stacks.c.
"use strict";

const SMALL_CALLS = {name: "[small calls]", module: ""};

class Stacks {
  // Node 0 lies above the roots, and a node comes after its parent.
  constructor(stacks, report, selection) {
    Object.assign(this, {data: stacks, selection, hasEnergy: stacks.has_energy});
    this.period = report.stacks.period_seconds;
    this.unit = known(this.period) ? "s" : "samples";
    this.resolution = (selection.whole[1] - selection.whole[0]) / stacks.slices;
    this.functions = [...stacks.functions.map(([name, module]) => ({name, module})), SMALL_CALLS];
    this.nodes = [{called: {name: "all", module: ""}, children: [], depth: 0}];
    for (let i = 0; i < stacks.nodes.length; i += 2)
      this.addNode(this.nodes[stacks.nodes[i]], this.functions[stacks.nodes[i + 1]]);
    const byName = (a, b) => (a.called.name > b.called.name) - (a.called.name < b.called.name);
    this.nodes.forEach(node => node.children.sort(byName));
  }

  addNode(parent, called) {
    const node = {parent, called, children: [], depth: parent.depth + 1};
    let outer = parent;
    while (outer && outer.called !== called) outer = outer.parent;
    node.isRecursive = Boolean(outer);
    parent.children.push(node);
    this.nodes.push(node);
    return node;
  }

  // A negative number stands for the callees of a node that were too small for the page.
  nodeOf(number) {
    if (number >= 0) return this.nodes[number];
    const parent = this.nodes[-1 - number];
    return (parent.small ??= this.addNode(parent, SMALL_CALLS));
  }

  // The groups of cells, and how much of each lies in the selection.
  groups() {
    const {selection, data} = this;
    if (selection.kind === "region") return [data.by_region, row => +(row === selection.item.row)];
    if (selection.item)
      return [data.by_process, (rank, pid) => +selection.owns({rank: rank < 0 ? null : rank, pid})];
    const [first, last] = [selection.from, selection.to].map(
      time => (time - selection.whole[0]) / this.resolution,
    );
    return [data.by_slice, slice => Math.min(last, slice + 1) - Math.max(first, slice)];
  }

  // Gives each node and function its `time` and `joules`, with callees and on its own.
  sum() {
    const blank = {time: 0, joules: 0, selfTime: 0, selfJoules: 0};
    for (const each of [...this.nodes, ...this.functions]) Object.assign(each, blank);
    const [groups, shareOf] = this.groups();
    for (const group of groups) {
      const share = shareOf(group[0], group[1]);
      for (let i = 2; share > 1e-9 && i < group.length; i += this.hasEnergy ? 3 : 2) {
        const node = this.nodeOf(group[i]);
        if (!("time" in node)) Object.assign(node, blank);
        node.selfTime += share * group[i + 1] * (this.period ?? 1);
        if (this.hasEnergy) node.selfJoules += share * group[i + 2];
      }
    }
    for (let i = this.nodes.length; i-- > 0;) {
      const node = this.nodes[i];
      node.time += node.selfTime;
      node.joules += node.selfJoules;
      if (!node.parent || !node.time) continue;
      node.called.selfTime += node.selfTime;
      node.called.selfJoules += node.selfJoules;
      for (const sum of node.isRecursive ? [node.parent] : [node.parent, node.called]) {
        sum.time += node.time;
        sum.joules += node.joules;
      }
    }
  }
}
