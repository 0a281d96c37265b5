// The search for series, and one series with its points, its models and its rules.

const CALM_STATES = { normal: "good", warming: "plain", muted: "plain", retired: "plain", stale: "plain", "no points": "plain" };

function stateBadge({ latest, stopped }) {
  const state = stopped ?? latest?.state ?? "no points";
  return badge(CALM_STATES[state] ?? "bad", state);
}

function seriesListScreen() {
  const count = element("p.quiet", { role: "status" });
  const ofLatest = (cell) => ({ latest }) => latest && cell(latest);
  const list = pagedList("/series", {
    parameters: () => ({ q: parameter("q"), order: parameter("order"), sparklines: true }),
    limit: 50,
    empty: "No series is found. One is listed once it has a model, or a worker has judged a point of it.",
    onPage: ({ total }) => patch(count, `${formatNumber(total)} of ${formatNumber(Math.max(status.series, total))}`),
    render: (items) => table(items, [
      ["Series", (each) => element("a", { href: seriesLink(each.series) }, wrappable(each.series)), "lead wrap"],
      ["Last 3 hours", (each) => each.sparkline && sparkline(each.sparkline), "bare glance"],
      ["State", stateBadge, "bare"],
      ["Value", ofLatest((each) => formatBeside(each.value, each.expected, each.rate)), "number"],
      ["Expected", ofLatest((each) => formatBeside(each.expected, each.value, each.rate)), "number"],
      ["Score", ofLatest((each) => formatScore(each.score)), "number"],
      ["Model", ofLatest((each) => (each.inherited ? "inherited" : each.trained ? "trained" : "online")), "number"],
      ["Latest (UTC)", ofLatest((each) => formatNear(Date.parse(each.timestamp), clock())), "number"],
    ]),
  });
  const change = (changes) => {
    setParameters(changes);
    list.rewind();
    list.refresh();
  };
  const controls = element("div.controls.filters", searchBox("Search", change), chooser("order", "Order", { "": "Most anomalous first", name: "By name" }, change));
  return { title: "Series", refresh: list.refresh, parts: [element("div.heading", element("div", element("h1", "Series"), count), controls), element("div.card", list)] };
}

/** A thinned chart, with the finer points of a part of it in that part's place. */
function spliced(whole, part) {
  if (!part.time.length) return whole;
  const from = firstFrom(whole.time, part.time[0]), to = firstFrom(whole.time, part.time.at(-1) + 1);
  const slots = part.members.map((name) => whole.members.indexOf(name));
  const votes = part.votes.map((own) => slots.reduce((all, slot, at) => (slot < 0 ? all : all | (((own >>> at) & 1) << slot)), 0));
  const columns = Object.entries({ ...part, votes }).filter(([name, column]) => Array.isArray(column) && name !== "members");
  return { ...whole, ...Object.fromEntries(columns.map(([name, column]) => [name, [...whole[name].slice(0, from), ...column, ...whole[name].slice(to)]])) };
}

function askRollback(series, version, isShared) {
  const effect = `Workers will use version ${version.version}, which was trained on the points up to ${formatTime(Date.parse(version.end))} UTC.`;
  const reach = isShared && element("p", element("b", "This changes every series that inherits the family's model."));
  ask("Change the model", [element("code", series), element("p", effect), reach], `Use version ${version.version}`, async () => {
    await send("POST", "/series/rollback", { series, version: version.version });
    return `The ${isShared ? "family" : "series"} now has version ${version.version}.`;
  });
}

function versionTable(series, versions, isShared) {
  const use = (each) => element("button", { ariaLabel: `Roll back to version ${each.version}`, onclick: () => askRollback(series, each, isShared) }, "Roll back to it");
  const made = table(versions, [
    ["Version", (each) => `${each.version}`],
    ["Published (UTC)", (each) => formatTime(Math.floor(Date.parse(each.published) / MINUTE) * MINUTE)],
    ["Use", (each) => (each.current ? badge("good", "current") : use(each)), "number"],
  ]);
  return Object.assign(made, { className: "rigid" });
}

function ruleParts({ rules, policy }) {
  if (!rules.length) return [element("p.quiet", "No rule matches, so the defaults hold.")];
  const settings = Object.entries(policy).map(([key, value]) => [key, element("code", JSON.stringify(value))]);
  return [element("dl", definitions({ Matches: element("code", rules.join("  ")), ...Object.fromEntries(settings) }))];
}

function seriesScreen(written) {
  let name = null, isThinned = false;
  const explanation = explanationPanel();
  const onRange = (range) => {
    setParameters(rangeParameters(range));
    if (isThinned) refresh();
  };
  const chart = new Chart({ onRange, onPick: explanation.explain });
  const [head, chartNote, model, members, rule] = ["div.stack", "div", "div", "div", "div"].map((each) => element(each));
  const failure = element("div", { hidden: true });
  const chartParts = element("div", { hidden: true }, chart.element, chartHint());
  const problems = pagedList("/problems", {
    parameters: () => ({ series: name }),
    limit: 10,
    empty: "It has been part of none.",
    render: (items) => problemTable(items, { clock: clock(), problemLink, labelLink }),
  });
  const body = element("div.beside", { hidden: true },
    element("div.stack", element("div.card", chartNote, chartParts), card("Problems", problems), card("Members", members)),
    element("aside.stack", explanation, card("Model", model), card("Rule", rule)));
  const inView = () => (chartParts.hidden ? [clock() - HOUR, clock()] : chart.range);

  function header({ latest, stopped }) {
    const facts = latest && `${formatBeside(latest.value, latest.expected, latest.rate)} at ${formatNear(Date.parse(latest.timestamp), clock())} UTC` +
      (latest.expected === null ? "" : `, where ${formatBeside(latest.expected, latest.value, latest.rate)} was expected`);
    return element("div.heading",
      element("div", element("h1", { id: "name" }, wrappable(name)), element("p.quiet.facts", stateBadge({ latest, stopped }), " ", facts)),
      element("div.controls.actions", element("button", { onclick: () => askRangeFeedback(name, inView()) }, "Missed, false or real"),
        element("button", { onclick: () => askMute([name]) }, "Mute")));
  }

  async function showChart() {
    let points = await get("/series/chart", { series: name });
    const range = addressedRange(), isBefore = range && range[1] < points.time[0];
    isThinned = points.points > points.time.length;
    if (isThinned && range) points = spliced(points, await get("/series/chart", { series: name, since: iso(range[0]), until: iso(range[1]) }));
    chartParts.hidden = !points.time.length;
    patch(chartNote, chartParts.hidden && nothing("The console holds no point of this series."),
      isBefore && element("p.banner", `The link is to ${formatTime(range[0])} UTC, and the console no longer holds those points. These are the recent ones.`));
    const series = chartSeries(points);
    if (!chartParts.hidden) chart.show([series], { range: isBefore ? null : range });
    return series;
  }

  const refresh = oneAtATime(async () => {
    try {
      const full = await get("/series/details", { series: written });
      name = full.series;
      patch(head, header(full));
      const isShared = full.model && full.model.series !== name;
      patch(model, element("dl", modelFacts(full.model)), full.model && versionTable(full.model.series, full.versions, isShared),
        isShared && element("p.quiet", "It inherits this model, which its whole family shares: ", element("code", full.model.series)));
      patch(rule, ruleParts(full));
      body.hidden = false;
      const [series] = await Promise.all([showChart(), problems.refresh()]);
      patch(members, series.members.length ? memberTable(series.members, full.model) : nothing("No votes are held."));
      failure.hidden = true;
    } catch (error) {
      if (name) showOutdated(failure, error);
      else patch(head, ...failedScreen("No such series", error));
    }
  });
  return { title: written, refresh, parts: [head, failure, body] };
}
