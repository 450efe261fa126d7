// An experiment's results: sortable, filterable, and the source of what its plots show.
"use strict";

const MOST_ROWS_DRAWN = 500;

class ResultsTable {
  /** `onChange` is called when other rows are listed or ticked. */
  constructor(experiment, onChange) {
    Object.assign(this, { experiment, onChange, column: null, isAscending: true, ticked: null });
    for (const row of experiment.rows) {
      const words = experiment.keys.map((key, at) => `${key.name}=${row.values[at][0]}`);
      row.searched = [...words, ...row.cells].join(" ").toLowerCase();
      row.hasCurves = Object.keys(row.curves).length > 0;
    }
    this.filter = element("input", {
      type: "search",
      placeholder: "Filter rows and plots, as in lr=0.01",
      ariaLabel: "Filter",
      oninput: () => this.update({ resetsTicks: true }),
    });
    this.count = element("span", { className: "quiet" });
    this.titles = experiment.header.map((title, at) =>
      element("th", {}, element("button", { type: "button", onclick: () => this.sortBy(at) }, title)),
    );
    this.body = element("tbody");
    const head = element("thead", {}, element("tr", {}, element("th", { ariaLabel: "Curve" }), this.titles));
    this.element = element(
      "div",
      {},
      element("div", { className: "tools" }, this.filter, this.count),
      element("div", { className: "scroll" }, element("table", {}, head, this.body)),
    );
  }

  sortBy(column) {
    this.isAscending = column !== this.column || !this.isAscending;
    this.column = column;
    const order = this.isAscending ? "ascending" : "descending";
    this.titles.forEach((title, at) => (title.ariaSort = at === column ? order : null));
    this.update();
  }

  /** What is missing or not a number stays last, either way round. */
  compare(a, b) {
    const sign = this.isAscending ? 1 : -1;
    const texts = [a, b].map((row) => row.cells[this.column]);
    const [x, y] = texts.map((text) => Number(text.split(" ")[0] || NaN));
    if (isNaN(x) && isNaN(y)) return sign * texts[0].localeCompare(texts[1], "en", { numeric: true });
    return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : sign * (x - y);
  }

  /** `lr=0.1` must not find 0.15, but a bare word finds any part. */
  matches(row) {
    const words = this.filter.value.toLowerCase().split(/\s+/);
    const isWhole = (word) => /.=./.test(word);
    return words.every((word) => ` ${row.searched} `.includes(isWhole(word) ? ` ${word} ` : word));
  }

  update({ resetsTicks = false } = {}) {
    const { rows } = this.experiment;
    this.listed = rows.filter((row) => this.matches(row));
    if (resetsTicks || !this.ticked) this.tickBest();
    const sorted = this.column === null ? this.listed : [...this.listed].sort((a, b) => this.compare(a, b));
    this.body.replaceChildren(...sorted.slice(0, MOST_ROWS_DRAWN).map((row) => this.line(row)));
    const cut = sorted.length > MOST_ROWS_DRAWN ? `, of which the first ${MOST_ROWS_DRAWN} are listed` : "";
    this.count.textContent = `${sorted.length} of ${rows.length} rows${cut}`;
    this.onChange();
  }

  /** The rows that `stoker plot` shows. Under a filter, the best listed row of each line and panel. */
  tickBest() {
    const { rows, panels } = this.experiment;
    // By panel and colour. A row keeps its colour when another is unticked.
    this.ticked = panels.map(() => Array(MOST_CURVES).fill(null));
    const candidates = this.listed.length === rows.length ? rows.filter((row) => row.is_chosen) : this.listed;
    const lines = [];
    for (const row of byRank(candidates.filter((row) => row.hasCurves))) {
      if (!lines.includes(row.line) && lines.length < MOST_CURVES) lines.push(row.line);
    }
    lines.sort((a, b) => a - b);
    for (const row of byRank(candidates.filter((row) => row.hasCurves && lines.includes(row.line)))) {
      this.ticked[row.panel][lines.indexOf(row.line)] ??= row;
    }
  }

  line(row) {
    const slot = this.ticked[row.panel].indexOf(row);
    const tick = element("input", {
      type: "checkbox",
      checked: slot >= 0,
      ariaLabel: `Show the curves of ${row.label}`,
      style: slot >= 0 ? `accent-color: ${colour(slot)}` : "",
      onchange: () => this.toggle(row),
    });
    const cells = row.cells.map((text) => element("td", { title: text }, text));
    return element("tr", {}, element("td", {}, row.hasCurves && tick), cells);
  }

  /** With every colour taken, the new row takes the last. */
  toggle(row) {
    const slots = this.ticked[row.panel];
    const slot = slots.indexOf(row);
    const free = slots.indexOf(null);
    if (slot >= 0) slots[slot] = null;
    else slots[free >= 0 ? free : MOST_CURVES - 1] = row;
    this.update();
  }
}

/** Best first, and the rows without a rank last. */
function byRank(rows) {
  return [...rows].sort((a, b) => (a.rank ?? Number.MAX_VALUE) - (b.rank ?? Number.MAX_VALUE));
}

function mainTable({ title, header, rows, notes }) {
  const cell = ([text, mark]) => element("td", { className: mark ?? "" }, text);
  const head = element("thead", {}, element("tr", {}, header.map((text) => element("th", {}, text))));
  const body = element("tbody", {}, rows.map((row) => element("tr", {}, row.map(cell))));
  return [element("h3", {}, title), element("table", { className: "main" }, head, body), ...notes.map(quiet)];
}
