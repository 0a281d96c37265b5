// Incidents, the model and the evaluation.

const PAGE_SIZE = 200;

/** Fill `parent` a page of items at a time, so that thousands cost no more than a few. */
function paged(parent, items, render, wrap) {
  parent.append(...items.slice(0, PAGE_SIZE).map(render));
  const rest = items.slice(PAGE_SIZE);
  if (!rest.length) return;
  const onclick = () => {
    more.remove();
    paged(parent, rest, render, wrap);
  };
  const more = parent.appendChild(wrap(element("button", { onclick }, `Show more (${formatNumber(rest.length)} left)`)));
}

/** Each column is a heading, a function from an item to its cell, and optionally a class and an explanation. */
function table(items, columns) {
  const row = (cells) => element("tr", {}, ...cells);
  const headings = columns.map(([heading, , className = "", title]) =>
    element("th", { className, ...(title && { title }) }, heading));
  const body = element("tbody", {});
  const render = (item) => row(columns.map(([, cell, className = ""]) => element("td", { className }, cell(item))));
  paged(body, items, render, (button) => row([element("td", { colSpan: columns.length }, button)]));
  return element("table", {}, element("thead", {}, row(headings)), body);
}

function incidentTable(series, focus) {
  if (!series.incidents.length) return element("p", { className: "quiet" }, "None.");
  const amount = (field) => (each) =>
    formatNumber(each[field], digitsToTell(each[field], Math.abs(each.value - each.expected) / 100));
  return table(series.incidents, [
    ["Opened (UTC)", (each) => element("button", { onclick: () => focus(each), title: "Zoom to it" }, formatTime(each.start))],
    ["Lasted", (each) => (each.end > each.start ? formatDuration(each.end - each.start) : "1 point")],
    ["Kind", (each) => each.kind],
    ["Top score", (each) => formatScore(each.score), "number"],
    ["Value", amount("value"), "number", "When it opened, as are the next two columns"],
    ["Expected", amount("expected"), "number"],
    ["Votes", (each) => each.voters.join(", "), "wrap"],
    ...(report.labelled ? [["Labelled", (each) => (each.labelled ? "yes" : "no")]] : []),
  ]);
}

function modelFacts(model) {
  if (!model) return definitions({ Trained: "No: the members below learn as the points arrive" });
  const [start, end] = [model.start, model.end].map((time) => formatTime(Date.parse(time)));
  return definitions({
    Trained: `${start} to ${end}`,
    Points: `${formatNumber(model.points)}, every ${model.step}`,
    Type: model.type === "counter" ? "counter, shown as its rate per second" : model.type,
    Trend: model.trend_per_day ? `${formatNumber(model.trend_per_day, 3)} a day` : "none",
    Periods: model.periods.length ? `${model.periods.join(", ")} (${model.timezone})` : "none",
    Threshold: formatNumber(model.threshold, 3),
  });
}

function memberTable(series, model) {
  const chosen = ({ name }) => model.members[name] ?? { parameters: {} };
  const formatParameter = ([name, value]) => `${name}\u00a0${typeof value === "number" ? formatNumber(value, 3) : value}`;
  const trained = [
    ["Weight", (each) => formatFixed(chosen(each).weight, 2), "number"],
    ["Parameters", (each) => Object.entries(chosen(each).parameters).map(formatParameter).join(", "), "wrap"],
  ];
  return table(series.members, [
    ["Member", (each) => each.name],
    ["Yes votes", (each) => formatNumber(each.votes), "number"],
    ...(model ? trained : []),
  ]);
}

function evaluationTable(rows) {
  const share = (field) => (row) => formatFixed(row[field], 3), count = (field) => (row) => formatNumber(row[field]);
  const duration = (field) => (row) => formatDuration((row[field] ?? NaN) * SECOND);
  const figures = [
    ["Event F1", share("event_f1"), "Balances events caught against events missed and false alerts"],
    ["Caught", (row) => `${formatNumber(row.caught)} of ${formatNumber(row.events)}`, "Labelled events with an alert"],
    ["False alerts", count("false_alerts"), "Outside every event, or an event's third and later"],
    ["Delay", duration("delay_seconds"), "Median, from a caught event's start to its first alert"],
    ["AUC-PR", share("auc_pr"), "Average precision of the score, averaged over the series with an event"],
    ["Precision", share("precision"), "Of points"],
    ["Recall", share("recall"), "Of points"],
    ["F1", share("f1"), "Of points"],
    ["Accuracy", share("accuracy"), "Of points"],
    ["TP", count("tp"), "Points labelled and flagged"],
    ["FP", count("fp"), "Points flagged but not labelled"],
    ["FN", count("fn"), "Points labelled but not flagged"],
    ["TN", count("tn"), "Points neither labelled nor flagged"],
    ["Run time", duration("run_seconds"), "CPU time to score the points with this detector alone"],
  ];
  const columns = figures.map(([heading, cell, title]) => [heading, cell, "number", title]);
  return table(rows, [["Detector", (row) => row.detector], ...columns]);
}
