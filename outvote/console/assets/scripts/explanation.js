// Why one point did or did not alert and page.

const METER_SCORES = 3; // at which a member's meter is full. The style sheet marks a third of it as the threshold

const meter = (share, kind, frame = "") =>
  element(`div.meter.${frame}`, { ariaHidden: true }, element(`i.${kind}`, { style: { width: `${Math.min(share, 1) * 100}%` } }));

function explanationParts({ series, point, alert, page, problem }) {
  const amount = (name) => formatBeside(point[name], point.value === point[name] ? point.expected : point.value, point.rate);
  const members = Object.entries(point.members).flatMap(([name, { score, yes }]) =>
    [element("span", name), meter(score / METER_SCORES, yes ? "yes" : "no", "threshold"), element("span", `${formatFixed(score, 1)} ${yes ? "yes" : "no"}`)]);
  const isElsewhere = problem && location.pathname !== problemLink(problem.problem);
  return [
    element("dl", definitions({
      Series: location.pathname !== "/series" && element("span", wrappable(series)),
      Time: `${formatTime(Date.parse(point.timestamp))} UTC`,
      Value: amount("value"),
      Expected: point.expected !== null && `${amount("expected")} (${amount("lower")} to ${amount("upper")})`,
      Score: point.expected !== null && formatScore(point.score),
      Model: point.model_version ? `${point.inherited ? "its family's, " : ""}version ${point.model_version}` : "online members",
    })),
    element("h3", "Did it alert?"), element("p", alert),
    element("h3", "Did it page?"), element("p", page, " ", isElsewhere && element("a", { href: problemLink(problem.problem) }, "Open the problem")),
    members.length > 0 && [element("h3", "Members ", element("span.quiet", "own scores, before their weights")), element("div.meters", members)],
  ].flat();
}

/** Its `explain` suits a chart's `onPick`. With a `problem`, the points that were kept for that are used. */
function explanationPanel(problem) {
  let asked = null;
  const body = loaded(async () => explanationParts(await get("/series/explanation", asked)), element("div", { ariaLive: "polite" }));
  const close = () => {
    panel.hidden = true;
    byId("chart")?.focus({ preventScroll: true });
  };
  const panel = element("section.card", { id: "explanation", hidden: true, tabIndex: 0, ariaLabel: "This point" },
    element("div.heading", element("h2", "This point"), element("button", { ariaLabel: "Close", onclick: close }, "✕")), body);
  panel.explain = async (series, time) => {
    asked = { series: series.name, at: iso(time), problem };
    await body.refresh();
    panel.hidden = false;
    byId("tooltip")?.scrollIntoView({ block: "nearest" }); // on a narrow screen the panel would cover the point
  };
  return panel;
}

const chartHint = () => element("p.quiet", "Click, tap or press Enter on a point to see why it did or did not alert. Drag or pinch to zoom.");
