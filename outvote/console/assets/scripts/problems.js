// Now and recently: what is open, the timeline, and what is resolved.

const LAST = { "1h": HOUR, "6h": 6 * HOUR, "24h": DAY, "7d": 7 * DAY, "35d": 35 * DAY };
const DEFAULT_LAST = "24h";
const TYPING_PAUSE = 150;

/** It keeps its words in the address. */
function searchBox(label, onChange) {
  let timer = null;
  const box = input("q", { type: "search", value: parameter("q"), placeholder: `${label}, as in host=web1`, ariaLabel: label });
  box.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => box.isConnected && onChange({ q: box.value }), TYPING_PAUSE);
  };
  return box;
}

function chooser(name, ariaLabel, choices, onChange) {
  const made = element("select", { ariaLabel, onchange: () => onChange({ [name]: made.value }) },
    Object.entries(choices).map(([value, text]) => element("option", { value, selected: value === parameter(name) }, text)));
  return made;
}

function headline() {
  const { open_pages: pages, open_notices: notices, faults } = status;
  const counts = [pages && formatCount(pages, "page"), notices && formatCount(notices, "notice")].filter(Boolean).join(" and ");
  if (counts) return `${counts} ${pages + notices === 1 ? "is" : "are"} open`;
  return Object.keys(faults).length || !status.clock ? "No problem is known" : "Nothing is open";
}

function lastThatHoldsOpen(lanes) {
  const starts = lanes.flatMap((lane) => lane.spans).filter((span) => span.open).map((span) => span.start);
  return starts.length > 0 && Object.keys(LAST).find((each) => clock() - LAST[each] <= Math.min(...starts));
}

function problemsScreen() {
  const last = () => (Object.hasOwn(LAST, parameter("last")) ? parameter("last") : DEFAULT_LAST);
  const shownRange = () => addressedRange() ?? [clock() - LAST[last()], clock()];
  const filters = () => ({ q: parameter("q"), severity: parameter("severity"), since: iso(shownRange()[0]), until: addressedRange() && iso(shownRange()[1]) });
  const change = (changes) => {
    setParameters(changes);
    for (const list of [open, past]) list.rewind();
    refresh();
  };
  const askRange = () => {
    const [start, end] = shownRange();
    ask("Choose a range of time", [element("div.pair", timeField("From", "from", start), timeField("Until", "to", end))], "Show", async (fields) => {
      const chosen = await get("/timeline", { since: fields.from, until: fields.to });
      change(rangeParameters([chosen.start, chosen.end]));
    });
  };
  const choices = { ...Object.fromEntries(Object.keys(LAST).map((each) => [each, `Last ${each}`])), chosen: "Chosen range", other: "Other range…" };
  const period = chooser("last", "Range of time", choices, (chosen) => {
    if (chosen.last === "other") askRange();
    else change({ ...chosen, ...rangeParameters(null) });
    showPeriod();
  });
  const showPeriod = () => {
    period.querySelector('[value="chosen"]').hidden = !addressedRange();
    period.value = addressedRange() ? "chosen" : last();
  };

  const listCard = (title, state, limit) => {
    const count = element("span.quiet"), made = card([title, " ", count]);
    const list = pagedList("/problems", {
      parameters: () => ({ ...filters(), state, sparklines: true }),
      limit,
      render: (items) => problemTable(items, { clock: clock(), problemLink, labelLink }),
      onPage: ({ total }) => patch(count, formatNumber((list.total = total))),
    });
    list.card = Object.assign(made, { id: state, hidden: true });
    made.append(list);
    return list;
  };
  const open = listCard("Open", "open", 10), past = listCard("Resolved", "resolved", 25);
  open.card.classList.add("urgent");

  const laneLink = (name) => name.includes("{") && address("/", { ...Object.fromEntries(new URLSearchParams(location.search)), q: name.replace(/^\{(.*)\}$/s, "$1") });
  const timeline = new Timeline({ problemLink, laneLink, onRange: (range) => change(rangeParameters(range)) });
  const title = element("h1"), subtitle = element("p.quiet"), between = element("span.quiet"), calm = element("div");
  const back = element("button", { onclick: () => change(rangeParameters(null)) }, "Back to now");
  const closer = element("button", { onclick: () => change({ last: closer.value }) }, "Zoom to what is open");
  const lanes = element("section.card", { hidden: true }, element("div.heading", element("h2", "Timeline ", between), closer, back), timeline.element);

  const refresh = oneAtATime(async () => {
    const range = shownRange();
    patch(title, headline());
    patch(subtitle, status.series ? `Among ${formatCount(status.series, "series", "series")}` : "");
    showPeriod();
    const [found] = await Promise.all([get("/timeline", filters()).catch((error) => error), refreshAll(open, past)]);
    const failed = found instanceof Error;
    for (const list of [open, past]) list.card.hidden = failed || !list.total;
    lanes.hidden = failed || !found.lanes.length;
    back.hidden = !addressedRange();
    closer.value = (!lanes.hidden && lastThatHoldsOpen(found.lanes)) || last();
    closer.hidden = !back.hidden || LAST[closer.value] >= LAST[last()];
    patch(between, `${formatNear(range[0], range[1])} to ${formatNear(range[1], range[0])} UTC`);
    if (!lanes.hidden) timeline.show(found.lanes, range);
    patch(calm, failed ? loadFailure(found) : !open.total && !past.total && calmCard(last(), change));
  });
  const severities = { "": "Pages and notices", page: "Pages only", notice: "Notices only" };
  const controls = element("div.controls.filters", searchBox("Filter", change), chooser("severity", "Severity", severities, change), period);
  return { title: "Problems", refresh, parts: [element("div.heading.urgent", element("div", title, subtitle), controls), lanes, open.card, past.card, calm] };
}

function calmCard(last, change) {
  if (!status.clock) {
    return element("section.card.calm", element("h2", "No point has been judged yet"),
      element("p", "Run a worker with ", element("code", "outvote serve"), ", and send it metrics. ", element("code", "outvote generate"), " makes some."));
  }
  const isFiltered = parameter("q") || parameter("severity"), isWidest = last === "35d" && !addressedRange();
  const widen = element("button", { onclick: () => change({ last: "35d", ...rangeParameters(null) }) }, "Show the last 35 days");
  return element("section.card.calm.stack", element("h2", `No problem${isFiltered ? " matches" : ""} in ${addressedRange() ? "this range" : `the last ${last}`}`),
    !isWidest && element("div", widen));
}
