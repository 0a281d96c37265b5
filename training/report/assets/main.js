// The list of series, the choice of one, and the page's start.

const SVG = "http://www.w3.org/2000/svg";
const byName = new Intl.Collator("en", { numeric: true }).compare;
const ORDERS = {
  peak: (a, b) => b.peak - a.peak,
  incidents: (a, b) => b.incidents - a.incidents || b.peak - a.peak,
  name: (a, b) => byName(a.name, b.name),
};

const chart = new Chart();
let chosen = null;

function sparkline(stretches) {
  const picture = document.createElementNS(SVG, "svg");
  picture.setAttribute("viewBox", `-1 -21 ${stretches.length + 1} 22`);
  picture.setAttribute("preserveAspectRatio", "none");
  ["calm", "alert"].forEach((name, wanted) => {
    const path = picture.appendChild(document.createElementNS(SVG, "path"));
    const strokes = stretches.map(([low, high, alert], x) => (alert === wanted ? `M${x} ${-low}V${-high}` : ""));
    path.setAttribute("d", strokes.join(""));
    path.setAttribute("class", name);
  });
  return picture;
}

function listItem(summary) {
  const figures = `${formatCount(summary.incidents, "incident")} · top ${formatScore(summary.peak)}`;
  summary.button = element(
    "button",
    { title: summary.name, ariaCurrent: summary === chosen, onclick: () => (location.hash = encodeURIComponent(summary.name)) },
    element("span", { className: "name" }, ...wrappable(summary.name)),
    element("span", { className: "glance quiet" }, figures, sparkline(summary.sparkline)),
  );
  return element("li", {}, summary.button);
}

function listSeries() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const matches = report.series.filter(({ name }) => words.every((word) => name.toLowerCase().includes(word)));
  const partial = report.series.length < report.seriesCount ? " with the top scores" : "";
  byId("matches").textContent = `${formatNumber(matches.length)} of ${formatNumber(report.series.length)} series${partial}`;
  byId("series").replaceChildren();
  paged(byId("series"), matches.sort(ORDERS[byId("sort").value]), listItem, (button) => element("li", {}, button));
}

function factsOf(summary) {
  const facts = [formatCount(summary.points, "point"), formatCount(summary.incidents, "incident")];
  if (summary.rate) facts.push("a counter, shown as its rate per second");
  const unscored = Object.entries(summary.unscored).map(([why, count]) => `${formatNumber(count)} ${why}`);
  if (unscored.length) facts.push(`not scored: ${unscored.join(", ")}`);
  if (summary.shown < summary.points) facts.push(`thinned to ${formatNumber(summary.shown)} extremes for the chart`);
  return facts.join(" · ");
}

/** The address names the series, so that it can be linked to and the back button works. */
async function showChosen() {
  const named = report.series.find(({ name }) => `#${encodeURIComponent(name)}` === location.hash);
  const summary = named ?? report.series.toSorted(ORDERS.peak)[0];
  for (const each of [chosen, summary]) if (each?.button) each.button.ariaCurrent = each === summary;
  chosen = summary;
  const series = await unpack(summary);
  if (chosen !== summary) return;
  byId("name").replaceChildren(...wrappable(summary.name));
  byId("facts").textContent = factsOf(summary);
  byId("incidents").replaceChildren(incidentTable(series, (incident) => chart.focus(incident)));
  byId("model").replaceChildren(...modelFacts(summary.model));
  byId("members").replaceChildren(memberTable(series, summary.model));
  chart.show(series);
}

function showTotals() {
  byId("totals").textContent = [
    formatCount(report.seriesCount, "series", "series"),
    formatCount(report.points, "point"),
    formatCount(report.incidents, "incident"),
    `${formatTime(report.start)} to ${formatTime(report.end)} UTC`,
  ].join(" · ");
  byId("in-sample").hidden = !report.inSample;
  byId("label-key").hidden = !report.labelled;
  byId("browser").hidden = report.series.length === 1;
  byId("evaluation").hidden = !report.evaluation;
  if (report.evaluation) byId("evaluation").lastElementChild.append(evaluationTable(report.evaluation));
}

function followTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)"), { dataset } = document.documentElement;
  system.onchange = () => chart.repaint();
  byId("theme").onclick = () => {
    dataset.theme = (dataset.theme ? dataset.theme === "dark" : system.matches) ? "light" : "dark";
    chart.repaint();
  };
}

byId("search").oninput = byId("sort").onchange = listSeries;
window.onhashchange = showChosen;
showTotals();
followTheme();
listSeries();
showChosen();
