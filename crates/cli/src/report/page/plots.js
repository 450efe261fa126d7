// An experiment's plots, of the rows that its table lists or has ticked.
"use strict";

// More values than this share the cells of a heat map, and get no tick each.
const MOST_VALUES = 16;

function curvePlot(table, panel, metric, isLog) {
  return new Plot("curve", () => {
    const bands = [];
    const lines = [];
    table.ticked[panel].forEach((row, slot) => {
      const curve = row?.curves[metric];
      if (!curve) return;
      const { steps, mean, low, high } = curve;
      if (low.length) {
        bands.push({
          x: [...steps, ...[...steps].reverse()],
          y: [...high, ...[...low].reverse()],
          mode: "none",
          fill: "toself",
          fillcolor: `${colour(slot)}2e`,
          hoverinfo: "skip",
        });
      }
      lines.push({
        x: steps,
        y: mean,
        mode: "lines",
        line: { color: colour(slot), width: 1.8 },
        meta: [plain(shorten(row.label))],
        hovertemplate: "%{meta[0]}<br>%{y} at %{x}<extra></extra>",
      });
    });
    const yaxis = axis(table.experiment.metrics[metric], { type: isLog() ? "log" : "linear" });
    return [[...bands, ...lines], { xaxis: axis("step"), yaxis }];
  });
}

/** The chosen metric of a panel's listed rows. */
class Score {
  constructor(table, panel, metric) {
    Object.assign(this, { metric, name: table.experiment.metrics[metric] });
    this.rows = table.listed.filter((row) => row.panel === panel && this.of(row) !== null);
    this.hasGoal = table.experiment.maximise !== null;
  }

  of(row) {
    return row.means[this.metric];
  }

  /** That of the row which is best by the goal. Without a goal, only a single row has one. */
  over(rows) {
    const [best] = this.hasGoal ? byRank(rows.filter((row) => row.rank)) : rows.length === 1 ? rows : [];
    return best ? this.of(best) : null;
  }
}

/** The rows by their value of a key, in that key's order. */
function groupBy(experiment, rows, key) {
  const groups = new Map();
  for (const row of rows) {
    const [text, number] = row.values[key];
    if (!groups.has(text)) groups.set(text, { text, number, rows: [] });
    groups.get(text).rows.push(row);
  }
  const byText = (a, b) => a.text.localeCompare(b.text, "en", { numeric: true });
  const byNumber = (a, b) => a.number - b.number;
  return [...groups.values()].sort(experiment.keys[key].scale === "category" ? byText : byNumber);
}

function ticks(groups, places) {
  return { tickvals: places, ticktext: groups.map((group) => plain(shorten(group.text, 24))) };
}

/** Each row's colour in a plot against a key, and each colour's name. Too many lines get one colour. */
function coloursFor({ keys, rows }, key) {
  const name = (row) => keys[key].colors.map((at) => `${keys[at].name}=${row.values[at][0]}`).join(" ");
  const names = [...new Set([...rows].sort((a, b) => a.line - b.line).map(name))];
  return names.length > MOST_CURVES ? [() => 0, [""]] : [(row) => names.indexOf(name(row)), names];
}

function parameterPlot(table, panel, key, metric) {
  const { experiment } = table;
  const { name, scale } = experiment.keys[key];
  const [slotOf, names] = coloursFor(experiment, key);
  return new Plot("parameter", () => {
    const score = new Score(table, panel, metric());
    const groups = groupBy(experiment, score.rows, key);
    const places = groups.map((group, at) => (scale === "category" ? at : group.number));
    const isFew = groups.length <= MOST_VALUES;
    const traces = names.flatMap((label, slot) => {
      const own = groups.map((group) => group.rows.filter((row) => slotOf(row) === slot));
      const points = own.flatMap((rows, at) => rows.map((row) => ({ row, x: places[at] })));
      const rows = {
        x: points.map(({ x }) => x),
        y: points.map(({ row }) => score.of(row)),
        error_y: { array: points.map(({ row }) => row.deviations[metric()]), thickness: 1, width: 0 },
        hovertext: points.map(({ row }) => `${plain(shorten(row.label, 90))}<br>${+score.of(row).toPrecision(4)}`),
        hoverinfo: "text",
        mode: "markers",
        marker: { color: colour(slot), size: 7, opacity: 0.75 },
        name: plain(shorten(label, 40)),
      };
      const best = {
        x: places,
        y: own.map((rows) => score.over(rows)),
        mode: scale === "category" ? "markers" : "lines",
        line: { color: colour(slot), width: 2 },
        marker: { symbol: "line-ew-open", size: 26, color: colour(slot), line: { width: 2 } },
        hoverinfo: "skip",
        showlegend: false,
      };
      return isFew ? [best, rows] : [rows];
    });
    const xaxis = axis(name, {
      type: scale === "log" ? "log" : "linear",
      exponentformat: "e",
      ...(isFew || scale === "category" ? ticks(groups, places) : {}),
      ...(scale === "category" ? { range: [-0.5, groups.length - 0.5] } : {}),
    });
    const legend = { orientation: "h", x: 0, y: 1, yanchor: "bottom" };
    return [traces, { xaxis, yaxis: axis(score.name), showlegend: names.length > 1, legend }];
  });
}

/** Neighbouring values together, where a random search has given each row its own. */
function cellsOf(experiment, rows, key) {
  const groups = groupBy(experiment, rows, key);
  if (groups.length <= MOST_VALUES) return groups;
  const size = Math.ceil(groups.length / Math.min(MOST_VALUES, Math.ceil(Math.sqrt(rows.length / 2))));
  const brief = (group) => (group.number === null ? group.text : `${+group.number.toPrecision(2)}`);
  return Array.from({ length: Math.ceil(groups.length / size) }, (_, at) => {
    const some = groups.slice(at * size, (at + 1) * size);
    return { text: `${brief(some[0])} to ${brief(some.at(-1))}`, rows: some.flatMap((group) => group.rows) };
  });
}

function heatMap(table, panel, keys, metric) {
  const { experiment } = table;
  const describe = () => {
    const score = new Score(table, panel, metric());
    const [across, down] = keys().map((key) => cellsOf(experiment, score.rows, key));
    const cellsAlong = (line) => {
      const inLine = new Set(line.rows);
      return across.map((column) => score.over(column.rows.filter((row) => inLine.has(row))));
    };
    const map = {
      type: "heatmap",
      z: down.map(cellsAlong),
      colorscale: "Cividis",
      // Of the goal, the better is always the brighter.
      reversescale: metric() === 0 && experiment.maximise === false,
      xgap: 2,
      ygap: 2,
      texttemplate: across.length <= 10 ? "%{z:.4~g}" : "",
      hovertemplate: "%{z}<extra></extra>",
      hoverongaps: false,
      colorbar: { title: { text: plain(shorten(score.name, 30)), side: "right" }, thickness: 12 },
    };
    const [xaxis, yaxis] = [across, down].map((cells, at) =>
      axis(experiment.keys[keys()[at]].name, { showgrid: false, ...ticks(cells, [...cells.keys()]) }),
    );
    return [score.rows.length ? [map] : [], { xaxis, yaxis }];
  };
  return new Plot("heat", describe, 320);
}
