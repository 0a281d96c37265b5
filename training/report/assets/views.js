// What the report shows: all series with their problems, one problem, or one series. Each view keeps the zoom.

const COMPARED = 8; // series in the view of all

let range = null; // null for all
const chart = new Chart({ onRange: keepRange });
const problemLink = (problem) => addressOf({ problem });
const timeline = new Timeline({ problemLink, onRange: (chosen) => chart.view(...chosen) });
const summaries = new Map(report.series.map((summary) => [summary.name, summary]));

function keepRange(chosen) {
  const { name, problem } = readAddress();
  range = chosen;
  history.replaceState(null, "", addressOf({ series: name && seriesNamed(name).name, problem, range }));
  if (timeline.element.isConnected) timeline.show(report.lanes, chart.range);
  for (const link of document.querySelectorAll(".row-heading a")) link.href = seriesLink(link.title);
}

const seriesLink = (series, within = range) => addressOf({ series, range: within });
const heading = (title, ...facts) => element("div.heading", element("div", element("h1", { id: "name" }, title), element("p.quiet", { id: "facts" }, ...facts)));

function problemsCard(problems) {
  const shown = problems.map((each) => each.course.at(-1));
  const partial = problems === report.problems && report.problemCount > problems.length;
  return card(["Problems", partial && element("span.quiet", ` the first ${formatNumber(problems.length)} of ${formatNumber(report.problemCount)}`)],
    scrolling("problems", "Problems", shown.length ? problemTable(shown, { clock: report.end, problemLink }) : nothing("None.")));
}

/** The first series of each problem come first, so that one wide problem does not fill the view. */
function varied(listed) {
  const firsts = Map.groupBy(listed.filter((each) => each.problems.length), (each) => each.problems[0]);
  return [...new Set([...[...firsts.values()].map(([first]) => first), ...listed])];
}

/** A view is its cards, and a function that draws once they are on the page. */
async function allView() {
  const listed = matchingSeries(), compared = varied(listed).slice(0, COMPARED), all = await Promise.all(compared.map(unpack));
  const pages = report.problems.filter((each) => each.course.at(-1).severity === "page").length;
  const counts = `${formatCount(pages, "page")} and ${formatCount(report.problemCount - pages, "notice")}`;
  const cards = [
    element("section.card", heading("All series and problems", `${counts} that the stream would have raised`), report.lanes.length > 0 && timeline.element),
    report.problems.length > 0 && problemsCard(report.problems),
    card(["Series", element("span.quiet", ` ${compared.length} from the top of the list, on one time axis`)], all.length ? chart.element : nothing("No series matches.")),
    report.labelled && disagreementsCard(listed),
  ];
  const headings = compared.map((each) => rowHeading(each.name, seriesLink(each.name), glanceOf(each)));
  return [cards, () => {
    if (all.length) chart.show(all, { range, headings, bounds: [report.start, report.end] });
    timeline.show(report.lanes, all.length ? chart.range : [report.start, report.end]);
  }];
}

async function problemView({ course, groups }) {
  const problem = course.at(-1), names = new Set(problem.top.flatMap((each) => [each.series, each.against]));
  const shown = [...names].filter((name) => summaries.has(name)).map((name) => summaries.get(name)), all = await Promise.all(shown.map(unpack));
  const around = range ?? rangeAround({ start: startOf(problem), end: endOf(problem, report.end) }, shown[0]?.step ?? MINUTE);
  const head = heading([severityBadge(problem), problem.title], `${problemFacts(problem, report.end)} `, labelChips(problem.labels));
  const cards = [element("div.beside",
    element("section.card", head, all.length ? chart.element : nothing("The report has no room for this problem's series.")),
    element("div.stack", card("Course", courseList(course)),
      card("Groups", scrolling("groups", "Groups", groupTable(groups, problem, report.end, (name) => seriesLink(name, around))))))];
  const headings = shown.map(({ name }) => topHeading(problem, name, seriesLink(name, around)));
  return [cards, () => {
    range = around;
    if (all.length) chart.show(all, { range, headings, marks: milestonesOf(course) });
  }];
}

async function seriesView(summary) {
  const series = await unpack(summary), own = summary.problems.map((number) => report.problems[number]);
  const cards = [
    element("section.card", heading(wrappable(summary.name), factsOf(summary)), chart.element),
    card("Incidents", scrolling("incidents", "Incidents", incidentTable(series, (incident) => chart.focus(incident)))),
    own.length > 0 && problemsCard(own),
    report.labelled && disagreementsCard([summary]),
    card("Model", element("dl", { id: "model" }, modelFacts(summary.model)), scrolling("members", "Members", memberTable(series.members, summary.model))),
  ];
  return [cards, () => chart.show([series], { range })];
}

function unknownView(what, name) {
  const partial = report.series.length < report.seriesCount ? ` It holds only the ${formatNumber(report.series.length)} series with the top scores.` : "";
  const why = element("p", { role: "alert" }, `This report has no ${what} `, element("code", name), `.${partial} `, element("a", { href: "#" }, "Show what it has"), ".");
  return [[element("section.card", heading(`No such ${what}`), why)], () => {}];
}

function factsOf(summary) {
  const facts = [formatCount(summary.points, "point"), formatCount(summary.incidents, "incident")];
  if (summary.rate) facts.push("a counter, shown as its rate per second");
  const unscored = Object.entries(summary.unscored).map(([why, count]) => `${formatNumber(count)} ${why}`);
  if (unscored.length) facts.push(`not scored: ${unscored.join(", ")}`);
  if (summary.shown < summary.points) facts.push(`thinned to ${formatNumber(summary.shown)} extremes for the chart`);
  return facts.join(" · ");
}
