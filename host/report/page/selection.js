// The one selection of a run's page, which its tiles, tables and flame graph follow.
"use strict";

// `kind` is "all", "time", "region", "process" or "rank". For the last three, `item` is which.
// `from` and `to` are its bounds, in seconds after the run started.
class PageSelection {
  constructor(from, to) {
    this.whole = [from, Math.max(to, from + 1e-9)];
    this.followers = [];
    this.clear();
  }

  set(kind, item, [from, to]) {
    Object.assign(this, {kind, item, from, to});
    const focused = document.activeElement?.dataset.key;
    this.followers.forEach(follow => follow());
    if (focused)
      document.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus({preventScroll: true});
  }

  clear() {
    this.set("all", null, this.whole);
  }

  // An item has a `key`, a `label` and perhaps `bounds`. Choosing it again clears the selection.
  toggle(kind, item) {
    if (this.holds(item)) this.clear();
    else this.set(kind, item, item.bounds ?? this.whole);
  }

  holds(item) {
    return this.item?.key === item.key;
  }

  button(kind, item, ...content) {
    const button = element(
      "button.link",
      {ariaPressed: String(this.holds(item)), onclick: () => this.toggle(kind, item)},
      content,
    );
    button.dataset.key = item.key;
    return button;
  }

  // A part of the page that is built again for each selection.
  follow(build) {
    const holder = element("div");
    const fill = () => holder.replaceChildren(...element("div", build()).childNodes);
    this.followers.push(fill);
    fill();
    return holder;
  }

  get bounds() {
    const places = Math.min(Math.max(3 - Math.floor(Math.log10(this.to - this.from)), 0), 9);
    const text = time => `${+time.toFixed(this.kind === "time" ? 9 : places)} s`;
    return `${text(this.from)} to ${text(this.to)}`;
  }

  get label() {
    return this.item?.label ?? (this.kind === "time" ? this.bounds : "the whole run");
  }

  // Says what a section shows, given the kinds of selection that it can follow.
  scope(...kinds) {
    if (this.kind === "all") return null;
    return kinds.includes(this.kind)
      ? element("span.scope", this.label)
      : element("span.faint", "the whole run");
  }

  // Whether a task, which has a `rank` and a `pid`, belongs to the chosen rank or process.
  owns({rank, pid}) {
    if (this.kind !== "rank" && this.kind !== "process") return true;
    return (
      (rank ?? null) === (this.item.rank ?? null) && (this.kind === "rank" || pid === this.item.pid)
    );
  }
}

function selectionBar(selection, resolution, hasEnergy) {
  const bar = selection.follow(() => [
    element(
      "span",
      element("b", selection.kind === "all" ? "Showing " : "Selected: ", selection.label),
      selection.kind === "time" ? "." : `, ${selection.bounds}.`,
      selection.kind === "time" &&
        element(
          "span.faint",
          ` Edges are resolved to ${quantity(resolution, "s")}`,
          hasEnergy && ", and for energy to 10 ms or a step of its counter",
          ". For exact figures: ",
          element(
            "code",
            `report --from ${+selection.from.toFixed(9)}s --to ${+selection.to.toFixed(9)}s`,
          ),
        ),
      selection.kind === "all" &&
        element("span.faint.hint", " Drag across a chart, or click a region, process or rank."),
    ),
    element(
      "button",
      {id: "clear-selection", disabled: selection.kind === "all", onclick: () => selection.clear()},
      "Clear",
    ),
  ]);
  return Object.assign(bar, {id: "selection", role: "status"});
}
