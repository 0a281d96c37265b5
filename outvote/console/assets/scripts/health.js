// The workers, and what they could not use.

const WORKER_STATES = { ready: "good", starting: "warn", stalled: "bad", lost: "bad" };
const SKIP_REASONS = {
  missing: "its value is not a number",
  repeated: "it has a point for that step already",
  late: "it came after a later one: check clocks and hold",
  future: "it is far ahead of its series",
};

const sum = (numbers) => numbers.reduce((all, each) => all + each, 0);
const total = (counts) => sum(Object.values(counts));
const formatBytes = (bytes) => `${formatNumber(bytes / 1e6, 2)} MB`;
const tile = (label, figure, remark) => element("div.card", element("span.quiet", label), element("b", figure), element("span.quiet", remark));

function countsCard(title, counts, empty) {
  const rows = Object.entries(counts).flatMap(([name, count]) =>
    [element("span", name.replaceAll("_", " ")), meter(count / total(counts), "share"), element("span", formatNumber(count))]);
  return card(title, rows.length ? element("div.meters", rows) : element("p.quiet", empty));
}

function workerTable(workers) {
  const stages = new Set(["ingest", "detect", "correlate", ...workers.flatMap((each) => Object.keys(each.lag))]);
  const lag = (stage) => [`Lag of ${stage}`, (each) => formatNumber(each.lag[stage] ?? 0), "number", `Messages that wait for the ${stage} stage`];
  return table(workers, [
    ["Worker", (each) => each.worker, "lead"],
    ["State", (each) => badge(WORKER_STATES[each.state], each.state === "lost" ? `lost ${formatDuration(each.silent_seconds * SECOND)} ago` : each.state), "bare"],
    ["Up", (each) => formatDuration(Date.parse(status.now) - each.silent_seconds * SECOND - Date.parse(each.started)), "number"],
    ["Shards", (each) => formatNumber(each.shards), "number"],
    ["Series", (each) => formatNumber(each.series), "number"],
    ["Points/s", (each) => formatNumber(each.points_per_second, 2), "number"],
    ...[...stages].map(lag),
    ["Unsaved", (each) => formatDuration(Math.round(each.checkpoint_age_seconds) * SECOND), "number", "The age of the oldest scoring that no checkpoint holds"],
    ["Memory", (each) => formatBytes(each.memory_bytes), "number"],
  ]);
}

function healthParts(health) {
  const running = health.workers.filter((each) => each.state !== "lost"), of = (measure) => sum(running.map(measure)), { journal } = health;
  const held = journal.loading ? "reading earlier ones" : journal.since ? `the last ${formatDuration(Math.max(clock() - Date.parse(journal.since), SECOND))}` : "none yet";
  return [
    element("div.tiles",
      tile("Workers", formatNumber(running.length), `with ${of((each) => each.shards)} of ${health.shards} shards`),
      tile("Points a second", formatNumber(of((each) => each.points_per_second), 2), "over the last minute"),
      tile("Lag", formatNumber(of((each) => total(each.lag))), "messages that wait"),
      tile("Series", formatNumber(total(health.series)), `${formatNumber(total(health.incidents))} in an incident`),
      tile("Points in the console", formatBytes(journal.bytes), `of ${formatBytes(journal.most_bytes)}: ${held}`)),
    card("Workers", health.workers.length ? workerTable(health.workers) : nothing("None has been heard from in the last ten minutes.")),
    element("div.triple",
      countsCard("Series by state", health.series, "None."),
      countsCard("Points skipped", health.skipped, "None."),
      countsCard("Points rejected", health.rejected, "None."),
      countsCard("Faults survived", health.faults, "None.")),
  ];
}

function healthScreen() {
  const overview = loaded(async () => healthParts(await get("/health")), element("div.stack"));
  const skipped = pagedList("/health/skipped", {
    limit: 10,
    empty: "None in the last hour.",
    render: (items) => table(items, [
      ["Series", (each) => element("a", { href: seriesLink(each.series) }, wrappable(each.series)), "lead wrap"],
      ["Why", (each) => [badge("warn", each.reason), " ", element("span.quiet", SKIP_REASONS[each.reason])], "bare wrap"],
      ["Points", (each) => formatNumber(each.points), "number"],
      ["Latest (UTC)", (each) => formatNear(each.last, Date.parse(status.now)), "number"],
    ]),
  });
  const rejects = pagedList("/health/rejects", {
    limit: 10,
    empty: "The rejects topic is empty.",
    render: (items) => table(items, [
      ["Reason", (each) => badge("bad", each.reason), "bare"],
      ["Detail", (each) => each.detail, "lead wrap"],
      ["Message", (each) => element("code", each.message), "bare wrap"],
      ["Topic", (each) => each.topic],
      ["At (UTC)", (each) => formatNear(Date.parse(each.time), Date.parse(status.now)), "number"],
    ]),
  });
  const head = element("div", element("h1", "Health"), element("p.quiet", "Counts are since each worker's start"));
  const parts = [head, overview, card("Series whose points are skipped", skipped), card("Latest rejects", rejects)];
  return { title: "Health", refresh: () => refreshAll(overview, skipped, rejects), parts };
}
