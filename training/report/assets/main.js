// The list of series, the choice of a view, and the page's start.

const byName = new Intl.Collator("en", { numeric: true }).compare;
const ORDERS = {
  peak: (a, b) => b.peak - a.peak,
  incidents: (a, b) => b.incidents - a.incidents || b.peak - a.peak,
  missed: (a, b) => b.missed.length - a.missed.length || b.peak - a.peak,
  false: (a, b) => b.falseAlerts.length - a.falseAlerts.length || b.peak - a.peak,
  name: (a, b) => byName(a.name, b.name),
};

let chosen = null, turn = 0;

function glanceOf(summary) {
  const judged = { missed: `${summary.missed.length} missed`, false: `${summary.falseAlerts.length} false` }[byId("sort").value];
  return `${formatCount(summary.incidents, "incident")} · ${judged ?? `top ${formatScore(summary.peak)}`}`;
}

function choose(series) {
  if (chart.resting) range = chart.isZoomed ? chart.range : null;
  location.hash = seriesLink(series);
}

function listItem(summary) {
  summary.button = element(
    "button",
    { title: summary.name, ariaCurrent: summary === chosen, onclick: () => choose(summary.name) },
    element("span.name", wrappable(summary.name)),
    element("span.glance.quiet", glanceOf(summary), sparkline(summary.sparkline)),
  );
  return element("li", summary.button);
}

function matchingSeries() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  return report.series.filter(({ name }) => words.every((word) => name.toLowerCase().includes(word))).sort(ORDERS[byId("sort").value]);
}

function listSeries() {
  const matches = matchingSeries(), partial = report.series.length < report.seriesCount ? " with the top scores" : "";
  byId("matches").textContent = `${formatNumber(matches.length)} of ${formatNumber(report.series.length)} series${partial}`;
  byId("series").replaceChildren();
  paged(byId("series"), matches, listItem, (button) => element("li", button));
}

function viewOf({ name, problem }) {
  if (problem === undefined) return chosen ? seriesView(chosen) : name ? unknownView("series", unescaped(name)) : allView();
  const found = report.problems.find((each) => each.course[0].problem === problem);
  return found ? problemView(found) : unknownView("problem", problem);
}

async function showAddress() {
  const address = readAddress(), own = ++turn, before = chosen, isAll = !address.name && address.problem === undefined;
  chosen = address.name ? seriesNamed(address.name) : isAll && report.series.length === 1 ? report.series[0] : null;
  range = address.range;
  for (const view of [chart, timeline]) view.interrupt();
  for (const each of [before, chosen]) if (each?.button) each.button.ariaCurrent = each === chosen;
  byId("everything").ariaCurrent = isAll;
  const [cards, draw] = await viewOf(address);
  if (own !== turn) return;
  byId("view").replaceChildren(...cards.filter(Boolean));
  chart.leave();
  draw();
}

function showTotals() {
  byId("totals").textContent = [
    formatCount(report.seriesCount, "series", "series"),
    formatCount(report.points, "point"),
    formatCount(report.incidents, "incident"),
    `${formatTime(report.start)} to ${formatTime(report.end)} UTC`,
  ].join(" · ");
  byId("in-sample").hidden = !report.inSample;
  if (!report.labelled) document.querySelectorAll("option.labelled").forEach((option) => option.remove());
  byId("browser").hidden = report.series.length === 1;
  byId("evaluation").hidden = !report.evaluation;
  if (report.evaluation) byId("evaluation").append(scrolling("figures", "Evaluation", evaluationTable(report.evaluation)));
}

byId("search").oninput = byId("sort").onchange = () => {
  listSeries();
  if (byId("everything").ariaCurrent === "true") showAddress();
};
byId("everything").onclick = () => choose("");
window.onhashchange = () => showAddress().then(() => byId("view").getBoundingClientRect().top < 0 && byId("view").scrollIntoView());
showTotals();
followTheme(byId("theme"));
listSeries();
showAddress();
