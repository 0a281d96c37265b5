// The tables that only a backtest has: incidents, disagreements with the labels, and the evaluation.

/** A table that scrolls, which the keyboard can then reach. */
const scrolling = (id, ariaLabel, content) => element("div.scroll", { id, ariaLabel, role: "group", tabIndex: 0 }, content);

function judgement({ catches, falseAlerts }) {
  const wrong = falseAlerts > 1 ? `${falseAlerts} false` : "false";
  return [catches && badge("good", "caught"), catches && falseAlerts > 0 && " ", falseAlerts > 0 && badge("bad", wrong), !catches && !falseAlerts && "repeat"];
}

function incidentTable(series, focus) {
  if (!series.incidents.length) return nothing("None.");
  return table(series.incidents, [
    ["Opened (UTC)", (each) => element("button", { onclick: () => focus(each), title: "Zoom to it" }, formatTime(each.start)), "lead"],
    ["Lasted", (each) => formatLasting(each.end - each.start)],
    ["Kind", (each) => each.kind],
    ["Worst at", (each) => formatNear(each.worst, each.start), "", "The point furthest from what was expected. The next four columns are all its own"],
    ["Value", (each) => formatBeside(each.value, each.expected), "number"],
    ["Expected", (each) => formatBeside(each.expected, each.value), "number"],
    ["Score", (each) => formatScore(each.score), "number"],
    ["Votes", (each) => each.voters.join(", "), "wrap"],
    report.labelled && ["Judged", judgement, "", "As the evaluation counts its alerts. A repeat is the second alert of a label"],
  ]);
}

/** Each miss and each false alert that the evaluation counts. */
function disagreementsCard(summaries) {
  const found = summaries.flatMap((summary) => [
    ...summary.missed.map(([start, end]) => ({ summary, start, end, what: "missed" })),
    ...summary.falseAlerts.map((start) => ({ summary, start, end: start, what: "false alert" })),
  ]);
  found.sort((a, b) => b.what.localeCompare(a.what) || a.start - b.start);
  const link = (each) => element("a", { href: addressOf({ series: each.summary.name, range: rangeAround(each, each.summary.step) }) }, formatTime(each.start));
  const missed = found.filter((each) => each.what === "missed").length;
  const counts = element("span.quiet", ` ${formatNumber(missed)} missed, ${formatCount(found.length - missed, "false alert")}`);
  return card(["Against the labels", counts], scrolling("disagreements", "Misses and false alerts", !found.length ? nothing("Nothing was missed or false.") : table(found, [
    ["What", (each) => badge(each.what === "missed" ? "warn" : "bad", each.what), "bare"],
    ["At (UTC)", link, "bare"],
    ["Label lasted", (each) => each.what === "missed" && formatLasting(each.end - each.start)],
    summaries.length > 1 && ["Series", (each) => wrappable(each.summary.name), "lead wrap"],
  ])));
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
  return table(rows, [["Detector", (row) => row.detector, "lead"], ...columns]);
}
