// Puts the page together.
"use strict";

function choice(label, names, chosen, onchange) {
  const options = names.map((name, at) => element("option", { selected: at === chosen }, shorten(name)));
  const select = element("select", { onchange }, options);
  return [element("label", { hidden: names.length < 2 }, `${label} `, select), () => select.selectedIndex];
}

/** What `make` gives for each panel, under the panel's title. */
function byPanel({ panels }, make) {
  return panels.flatMap((title, panel) => [title && element("h4", {}, title), ...make(panel)].filter(Boolean));
}

/** Each part is its elements, and what to do when the table changes. */
function curvesPart(table) {
  const { experiment } = table;
  const metrics = [...new Set(experiment.rows.flatMap((row) => Object.keys(row.curves).map(Number)))].sort((a, b) => a - b);
  if (!metrics.length) return [[], () => {}];
  const log = element("input", { type: "checkbox", onchange: () => refresh() });
  const legends = experiment.panels.map(() => element("div", { className: "legend" }));
  const plots = legends.map((_, panel) => metrics.map((metric) => curvePlot(table, panel, metric, () => log.checked)));
  const refresh = () => {
    const entry = (row, slot) => element("span", {}, element("i", { style: `color: ${colour(slot)}` }), shorten(row.label));
    const entries = (panel) => table.ticked[panel].flatMap((row, slot) => (row ? [entry(row, slot)] : []));
    legends.forEach((legend, panel) => legend.replaceChildren(...entries(panel)));
    plots.flat().forEach((plot) => plot.refresh());
  };
  const about = quiet("The ticked rows: the mean over seeds, with a band from the lowest to the highest.");
  const tools = element("div", { className: "tools" }, about, element("label", {}, log, " log scale"));
  const panels = byPanel(experiment, (panel) => [legends[panel], grid(plots[panel])]);
  return [[element("h3", {}, "Learning curves"), tools, ...panels], refresh];
}

function parametersPart(table) {
  const { experiment } = table;
  const keys = [...experiment.keys.keys()].filter((at) => !experiment.keys[at].is_facet);
  if (!keys.length || !experiment.metrics.length) return [[], () => {}];
  const plots = [];
  const refresh = () => plots.forEach((plot) => plot.refresh());
  const kept = (made) => (plots.push(...made), [grid(made)]);
  const [metricChoice, metric] = choice("Metric", experiment.metrics, 0, refresh);
  const about = quiet("Each row's mean ± standard deviation. A line joins the rows that are best by the goal.");
  const elements = [element("h3", {}, "By parameter"), element("div", { className: "tools" }, about, metricChoice)];
  elements.push(...byPanel(experiment, (panel) => kept(keys.map((key) => parameterPlot(table, panel, key, metric)))));
  if (keys.length > 1) {
    const names = keys.map((at) => experiment.keys[at].name);
    const [[acrossChoice, across], [downChoice, down]] = ["Across", "Up"].map((label, at) => choice(label, names, at, refresh));
    elements.push(element("h3", {}, "By two parameters"), element("div", { className: "tools" }, acrossChoice, downChoice));
    elements.push(...byPanel(experiment, (panel) => kept([heatMap(table, panel, () => [keys[across()], keys[down()]], metric)])));
  }
  return [elements, refresh];
}

function experimentSection(experiment) {
  const { name, metrics, maximise, main_table, fixed, notes, caveats, studies, commands, commits } = experiment;
  const table = new ResultsTable(experiment, () => parts.forEach(([, refresh]) => refresh()));
  const parts = [curvesPart(table), parametersPart(table)];
  const goal = maximise === null ? [] : [`Goal: ${maximise ? "max" : "min"} ${metrics[0]}.`];
  const content = [
    quiet([...goal, ...(fixed.length ? [`Fixed: ${fixed.join(", ")}.`] : [])].join(" ")),
    main_table ? [...mainTable(main_table), element("h3", {}, "All points")] : [],
    notes.map(quiet),
    table.element,
    caveats.map(quiet),
    studiesPart(studies),
    parts.flatMap(([elements]) => elements),
    element("h3", {}, "Command and code"),
    commands.map((line) => element("pre", {}, line)),
    commits.map((commit) => quiet(`Commit: ${commit}`)),
  ];
  return { title: name, content, table };
}

function timelineSection({ lanes, left_out }) {
  const about = `Idle means that no run of this report was there.${left_out ? ` Attempts left out, as too old or with an end that nobody saw: ${left_out}.` : ""}`;
  return lanes.length && { title: "Timeline", content: [quiet(about), timelinePlot(lanes).element] };
}

function failuresSection({ failures, more_failures }) {
  const details = failures.map(({ id, label, reason, lines }, at) => {
    const summary = element("summary", {}, element("b", {}, `${id} ${label}`), `: ${reason}`);
    return element("details", { open: at < 3 }, summary, element("pre", {}, lines.join("\n") || "(no output)"));
  });
  const more = more_failures && quiet(`And ${more_failures} more, which \`stoker ls --state failed\` lists.`);
  return failures.length && { title: "Failures", content: [details, more] };
}

function show(report) {
  const sections = [...report.experiments.map(experimentSection), timelineSection(report.timeline), failuresSection(report)];
  sections.filter(Boolean).forEach(({ title, content }, at) => {
    document.querySelector("nav").append(element("a", { href: `#part-${at}` }, shorten(title)));
    document.querySelector("main").append(element("section", { id: `part-${at}` }, element("h2", {}, title), ...content));
  });
  const made = new Date(report.made_ms).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  document.getElementById("summary").textContent = `${report.summary}. Made ${made} by stoker ${report.version}.`;

  const setTheme = (isDark) => {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    sections.forEach((section) => section.table?.update());
    Plot.all.forEach((plot) => plot.refresh());
  };
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.onchange = () => setTheme(system.matches);
  document.getElementById("theme").onclick = () => setTheme(document.documentElement.dataset.theme !== "dark");
  setTheme(system.matches);
}

show(JSON.parse(document.getElementById("data").textContent));
