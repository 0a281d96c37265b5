// One problem: its top series on one time axis, its course, its groups, and the answers to it.

/** What might be muted for a problem, the likeliest first. */
function globsOf(problem, group) {
  const label = ([key, value]) => `${key}=${JSON.stringify(value)}`, names = problem.top.map((each) => each.series);
  const metrics = new Set(names.map((name) => name.split("{")[0])), shared = Object.entries(problem.labels).map(label);
  const ofAll = shared.length > 0 && `*${shared.join("*")}*`;
  const ofMetric = metrics.size === 1 && names.every((name) => name.includes("{")) && `${[...metrics][0]}{${ofAll || "*"}`;
  const ofGroup = group?.startsWith("{") && `*${group.slice(1, -1).replaceAll('",', '"*')}*`;
  return [...new Set([problem.series_count === 1 && names[0], ofMetric, ofAll, ofGroup, names[0]].filter(Boolean))];
}

function problemScreen(id) {
  const path = `/problems/${encodeURIComponent(id)}`;
  let problem = null, worstGroup = null;
  const around = () => rangeAround({ start: startOf(problem), end: endOf(problem, clock()) }, chart.step ?? MINUTE);
  const linkTo = (name) => seriesLink(name, problem.reason && around());
  const explanation = explanationPanel(id);
  const chart = new Chart({ onRange: (range) => setParameters(rangeParameters(range)), onPick: explanation.explain });
  const head = element("div.stack"), failure = element("div", { hidden: true }), course = element("div"), chartNote = element("div"), chartParts = element("div", { hidden: true }, chart.element, chartHint());
  const groups = pagedList(`${path}/groups`, {
    limit: 12,
    render: (items) => groupTable(items, problem, clock(), linkTo),
    onPage: ({ items }) => (worstGroup ??= items[0]?.group),
  });
  const series = pagedList(`${path}/series`, {
    render: (items) => table(items, [
      ["Series", (each) => element("a", { href: linkTo(each.worst.series) }, wrappable(each.worst.series)), "lead wrap"],
      ["At its worst", (each) => worstText(each.worst), "bare wrap"],
      ["Score", (each) => formatScore(each.worst.score), "number"],
      ["From", (each) => formatNear(each.start, startOf(problem)), "number"],
      ["For", (each) => formatLasting(each.end - each.start), "number"],
    ]),
  });
  const body = element("div.beside", { hidden: true },
    element("div.stack", card("Top series", chartNote, chartParts), card("All series", series)),
    element("aside.stack", explanation, card("Course", course), card("Groups", groups)));

  function header(feedback) {
    const answer = (word, text) => element("button", { ariaPressed: problem.feedback === word, onclick: () => askFeedback(word, problem) }, text);
    const actions = element("div.controls.actions", answer("real", "Real"), answer("false", "False"),
      problem.severity === "notice" && answer("missed", "Should have paged"),
      element("button", { onclick: () => askMute(globsOf(problem, worstGroup)) }, "Mute"));
    const facts = element("p.quiet.facts", problemFacts(problem, clock()), labelChips(problem.labels, labelLink));
    return [
      element("div.heading", element("div", element("h1", severityBadge(problem), problem.title), facts), actions),
      problem.merged_into && element("p.banner", "This problem became part of ", element("a", { href: problemLink(problem.merged_into) }, "another"), "."),
      feedback && element("p.banner.answer", element("b", `Called ${feedback.feedback.word}. `), feedback.effect,
        feedback.feedback.note && ` Note: ${feedback.feedback.note}`,
        element("button", { dataset: { key: feedback.feedback.id }, onclick: () => askTakeBack(feedback.feedback) }, "Take back")),
    ];
  }

  function showCharts({ charts, pending }, events) {
    const all = charts.map(chartSeries), lacking = "The points of this problem were not kept: no console ran while Kafka still had them, or newer problems have taken their room.";
    patch(chartNote, pending ? nothing("Looking for earlier points in Kafka…") : !all.length && nothing(lacking));
    chartParts.hidden = !all.length;
    const headings = all.map(({ name }) => topHeading(problem, name, linkTo(name)));
    if (all.length) chart.show(all, { range: addressedRange(), headings, marks: milestonesOf(events), bounds: [endOf(problem, clock())] });
  }

  const refresh = oneAtATime(async () => {
    try {
      const [full, charts] = await Promise.all([get(path), get(`${path}/charts`)]);
      ({ problem } = full);
      screen.title = problem.title;
      patch(head, ...header(full.feedback));
      patch(course, courseList(full.course));
      body.hidden = false;
      showCharts(charts, full.course);
      await refreshAll(groups, series);
      failure.hidden = true;
    } catch (error) {
      if (problem) showOutdated(failure, error);
      else patch(head, ...failedScreen("No such problem", error));
    }
  });
  const screen = { title: "Problem", refresh, parts: [head, failure, body] };
  return screen;
}

/** For a screen that keeps what it last loaded. */
function showOutdated(place, error) {
  place.hidden = isInBanner(error);
  patch(place, errorLine(new Error(`What is shown may be out of date: ${error.message}`)));
}

const failedScreen = (unknown, error) => [element("h1", error.status === 404 ? unknown : "Not available"), loadFailure(error)];
