// Problems: a list of them, and one's facts, course, groups and series.

const LISTED_LABELS = 3;
const KINDS = { silent: "stopped sending", relation: "broken relation" };

const badge = (kind, text = kind) => element(`span.badge.${kind}`, text);
const severityBadge = (problem) => element(`span.badge.${problem.severity}${problem.reason ? "" : ".open"}`, problem.severity);
const startOf = (problem) => Date.parse(problem.started);
const endOf = (problem, clock) => Math.max(Date.parse(problem.timestamp), problem.reason ? -Infinity : clock);
const stateOf = (problem) => problem.reason?.replace("_", " ") ?? "open";

/** `labelLink`, if any, gives the address of a label's other problems. */
function labelChips(labels, labelLink, most = Infinity) {
  const chip = ([key, value]) =>
    element(labelLink ? "a.chip" : "span.chip", labelLink ? { href: labelLink(key, value) } : {}, element("span.quiet", `${key} `), value);
  const all = Object.entries(labels), rest = all.slice(most).map((each) => each.join(" "));
  return [...all.slice(0, most).map(chip), rest.length > 0 && element("span.quiet", { title: rest.join(", ") }, `+${rest.length} `)];
}

function problemTable(problems, { clock, problemLink, labelLink }) {
  const title = (each) => [
    element("a.title", { href: problemLink(each.problem) }, each.title),
    ...labelChips(each.labels, labelLink, LISTED_LABELS),
    each.feedback && badge("word", each.feedback),
  ];
  const made = table(problems, [
    ["Severity", severityBadge, "bare severity"],
    ["Problem", title, "lead wrap"],
    problems.some((each) => each.sparkline) && ["Worst series", (each) => each.sparkline && sparkline(each.sparkline), "bare glance"],
    ["Started (UTC)", (each) => formatNear(startOf(each), clock), "started"],
    ["Lasted", (each) => formatLasting(endOf(each, clock) - startOf(each)), "number narrow"],
    ["Series", (each) => formatNumber(each.series_count), "number narrow"],
    ["Groups", (each) => formatNumber(each.group_count), "number narrow"],
    ["State", stateOf, "bare state"],
  ]);
  return Object.assign(made, { className: "problems" });
}

function problemFacts(problem, clock) {
  const lasted = formatLasting(endOf(problem, clock) - startOf(problem));
  return [
    `Started ${formatTime(startOf(problem))} UTC`,
    problem.reason ? `${stateOf(problem)} after ${lasted}` : `open for ${lasted}`,
    `${formatCount(problem.series_count, "series", "series")} in ${formatCount(problem.group_count, "group")}`,
    `score ${formatScore(problem.score)}`,
  ].join(" · ");
}

function stepsOf(events) {
  const told = events.map((event, at) => {
    const rose = event.severity !== events[at - 1]?.severity;
    const text = event.reason ? `Resolved: ${stateOf(event)}` : !rose ? "Grew" : event.severity === "page" ? "Paged" : "Opened as a notice";
    const detail = !event.reason && (event.title === events[at - 1]?.title ? formatCount(event.series_count, "series", "series") : event.title);
    return { time: Date.parse(event.timestamp), text, detail, kind: event.reason ? "resolved" : rose ? event.severity : "growth" };
  });
  return [{ time: startOf(events.at(-1)), text: "First evidence", kind: "first" }, ...told];
}

const milestonesOf = (events) => stepsOf(events).filter(({ kind }) => kind !== "growth");

function courseList(events) {
  const steps = stepsOf(events);
  return element("ol.course", steps.map(({ time, text, detail, kind }) =>
    element(`li.${kind}`, element("time.quiet", formatNear(time, steps[0].time)), element("b", text), detail && element("p.quiet", detail))));
}

/** When each was off, within the problem's own time. */
function groupTable(groups, problem, clock, seriesLink) {
  const range = [startOf(problem), endOf(problem, clock)];
  const when = (each) => {
    const title = `${formatTime(each.start)} to ${formatTime(each.end)} UTC`;
    return element("div.track", { role: "img", ariaLabel: title, title }, element(`i.bar.${problem.severity}`, { style: barStyle(each, range) }));
  };
  const made = table(groups, [
    ["Group", (each) => element("a", { href: seriesLink(each.worst), title: each.worst }, groupName(each.group)), "wrap"],
    ["Series", (each) => formatNumber(each.series_count), "number"],
    ["When", when, "when"],
  ]);
  return Object.assign(made, { className: "rigid" });
}

function worstText({ kind, value, expected, rate, against }) {
  if (kind === "silent" || value === null) return KINDS[kind] ?? kind;
  const usual = expected === null ? "" : ` against ${formatBeside(expected, value, rate)}`;
  return `${KINDS[kind] ?? kind}: ${formatBeside(value, expected, rate)}${usual}${against ? `, by ${against.split("{")[0]}` : ""}`;
}

/** Over a series in a chart of several. */
const rowHeading = (name, href, remark, text = name) => [element("a", { href, title: name }, wrappable(text)), remark && element("span.quiet", remark)];

/** Less the labels that all of the problem's series have, so that what tells them apart has room. */
function briefName(name, { labels, series_count }) {
  if (series_count === 1) return name;
  const isShared = ([, key, value]) => JSON.stringify(labels[key]) === `"${value}"`, all = [...name.matchAll(LABEL)];
  const own = all.filter((each) => !isShared(each)).map(([pair]) => pair).join();
  return all.some(isShared) ? name.split("{")[0] + (own && `{${own}}`) : name;
}

function topHeading(problem, name, href) {
  const worst = problem.top.find((each) => each.series === name);
  return rowHeading(name, href, worst ? worstText(worst) : "the series that it is judged against", briefName(name, problem));
}
