// An experiment's plots, of the rows that its table lists or has ticked.
"use strict";

// More values than this share the cells of a heat map, and get no tick each.
const MOST_VALUES = 16;

function curvePlot(table, metric, isLog) {
  const { header, scales } = table.experiment;
  return new Plot("curve", () => {
    const bands = [];
    const lines = [];
    table.ticked.forEach((row, slot) => {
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
    const yaxis = axis(header[scales.length + metric], { type: isLog() ? "log" : "linear" });
    return [[...bands, ...lines], { xaxis: axis("step"), yaxis }];
  });
}

/** The chosen metric of the listed rows, and which of two values is the better. */
class Score {
  constructor(table, metric) {
    const { header, scales, maximise } = table.experiment;
    this.column = scales.length + metric;
    this.name = header[this.column];
    this.rows = table.listed.filter((row) => this.of(row) !== null);
    // Only the goal has a direction. Other metrics are averaged.
    this.maximise = metric === 0 ? maximise : null;
    this.summary = this.maximise === null ? "mean" : "best";
  }

  of(row) {
    return row.numbers[this.column];
  }

  over(rows) {
    const counted = this.maximise === null ? rows : rows.filter((row) => row.is_ranked);
    const values = counted.map((row) => this.of(row));
    if (!values.length) return null;
    if (this.maximise === null) return values.reduce((sum, value) => sum + value) / values.length;
    return values.reduce((best, value) => (value > best === this.maximise ? value : best));
  }
}

/** The rows by their value of a key, in that key's order. */
function groupBy(experiment, rows, key) {
  const groups = new Map();
  for (const row of rows) {
    const text = row.cells[key];
    if (!groups.has(text)) groups.set(text, { text, number: row.numbers[key], rows: [] });
    groups.get(text).rows.push(row);
  }
  const byText = (a, b) => a.text.localeCompare(b.text, "en", { numeric: true });
  const byNumber = (a, b) => a.number - b.number;
  return [...groups.values()].sort(experiment.scales[key] === "category" ? byText : byNumber);
}

function ticks(groups, places) {
  return { tickvals: places, ticktext: groups.map((group) => plain(shorten(group.text, 24))) };
}

function parameterPlot(table, key, metric) {
  const { experiment } = table;
  const scale = experiment.scales[key];
  return new Plot("parameter", () => {
    const score = new Score(table, metric());
    const groups = groupBy(experiment, score.rows, key);
    const places = groups.map((group, at) => (scale === "category" ? at : group.number));
    const points = groups.flatMap((group, at) => group.rows.map((row) => ({ row, x: places[at] })));
    const rows = {
      x: points.map(({ x }) => x),
      y: points.map(({ row }) => score.of(row)),
      error_y: { array: points.map(({ row }) => row.deviations[metric()]), thickness: 1, width: 0 },
      hovertext: points.map(({ row }) => `${plain(shorten(row.label, 90))}<br>${plain(row.cells[score.column])}`),
      hoverinfo: "text",
      mode: "markers",
      marker: { color: colour(0), size: 7, opacity: 0.75 },
    };
    const isFew = groups.length <= MOST_VALUES;
    const summary = {
      x: places,
      y: groups.map((group) => score.over(group.rows)),
      mode: scale === "category" ? "markers" : "lines",
      line: { color: colour(1), width: 2 },
      marker: { symbol: "line-ew-open", size: 26, color: colour(1), line: { width: 2 } },
      hoverinfo: "skip",
    };
    const xaxis = axis(experiment.header[key], {
      type: scale === "log" ? "log" : "linear",
      exponentformat: "e",
      ...(isFew || scale === "category" ? ticks(groups, places) : {}),
      ...(scale === "category" ? { range: [-0.5, groups.length - 0.5] } : {}),
    });
    return [isFew ? [summary, rows] : [rows], { xaxis, yaxis: axis(score.name) }];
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

function heatMap(table, keys, metric) {
  const { experiment } = table;
  const describe = () => {
    const score = new Score(table, metric());
    const [across, down] = keys().map((key) => cellsOf(experiment, score.rows, key));
    const cellsAlong = (line) => {
      const inLine = new Set(line.rows);
      return across.map((column) => score.over(column.rows.filter((row) => inLine.has(row))));
    };
    const map = {
      type: "heatmap",
      z: down.map(cellsAlong),
      colorscale: "Cividis",
      // The better is always the brighter.
      reversescale: score.maximise === false,
      xgap: 2,
      ygap: 2,
      texttemplate: across.length <= 10 ? "%{z:.4~g}" : "",
      hovertemplate: "%{z}<extra></extra>",
      hoverongaps: false,
      colorbar: { title: { text: plain(shorten(`${score.summary} ${score.name}`, 30)), side: "right" }, thickness: 12 },
    };
    const [xaxis, yaxis] = [across, down].map((cells, at) =>
      axis(experiment.header[keys()[at]], { showgrid: false, ...ticks(cells, [...cells.keys()]) }),
    );
    return [score.rows.length ? [map] : [], { xaxis, yaxis }];
  };
  return new Plot("heat", describe, 320);
}
