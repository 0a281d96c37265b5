// What is drawn. A panel is a title, a height and a function that fills that much of the canvas.

const TITLE_HEIGHT = 20;
const LANE_HEIGHT = 12;

function drawValues(painter, top, bottom) {
  const [values, lower, upper] = ["value", "lower", "upper"].map((column) => painter.marks(column));
  const [low, high] = extent(values), [floor, ceiling] = upper.length ? extent([...lower, ...upper]) : [low, high];
  // A wide band may run off the chart rather than flatten the values.
  const reach = (high - low) / 4 || Infinity;
  const span = [Math.max(Math.min(low, floor), low - reach), Math.min(Math.max(high, ceiling), high + reach)];
  painter.plot(span, top, bottom, (y) => {
    const { labels = [], incidents, mutes, falseAlerts } = painter.series;
    painter.stretches("muted", mutes, top, bottom - top);
    painter.stretches("label", labels.filter((each) => each.caught), top, bottom - top);
    painter.stretches("missed", labels.filter((each) => !each.caught), top, bottom - top);
    drawLabelEdges(painter, painter.series, bottom);
    painter.stretches("incident", incidents, top, bottom - top);
    painter.stretches("anomaly", incidents, top, 3);
    painter.band(lower, upper, y);
    if (values.length * 2 < painter.scale.right) painter.line("expected", painter.marks("expected"), y);
    painter.line("value", values, y, values.length * 2 < painter.scale.right ? 1.5 : 1);
    painter.anomalies(y);
    painter.crosses("wrong", falseAlerts, top + 10);
  });
}

function drawScore(painter, top, bottom) {
  // Logarithmic, as one huge score would otherwise press the threshold at 1 to the floor.
  const marks = painter.marks("score"), highest = Math.max(extent(marks)[1], 2);
  const y = (score) => bottom - 1 - (Math.log1p(score) / Math.log1p(highest)) * (bottom - top - 4);
  painter.rule("rule", y(0));
  painter.rule("incident", y(1));
  painter.text("anomaly", "1", GUTTER - 8, y(1), "right");
  painter.text("quiet", formatNumber(highest, 2), GUTTER - 8, y(highest), "right");
  painter.clipped(y(1), bottom, () => painter.line("quiet", marks, y));
  painter.clipped(top, y(1), () => painter.line("anomaly", marks, y));
}

function drawVotes(painter, top, bottom) {
  const { series, scale } = painter;
  series.members.forEach(({ name }, slot) => {
    const middle = top + (slot + 0.5) * LANE_HEIGHT;
    painter.rule("rule", middle);
    painter.text("quiet", name, GUTTER - 8, middle, "right");
  });
  painter.clipped(top, bottom, () => {
    for (const { x, from, to } of painter.runs) {
      let yes = 0, carried = 0;
      for (let i = from; i < to; i++) {
        yes |= series.votes[i];
        if (series.anomaly[i]) carried |= series.votes[i];
      }
      for (let slot = 0; yes; slot++, yes >>>= 1, carried >>>= 1) {
        const y = top + slot * LANE_HEIGHT + 2.5;
        if (yes & 1) painter.box(carried & 1 ? "anomaly" : "quiet", Math.min(x, scale.right - 1) - 1, y, 2, LANE_HEIGHT - 4);
      }
    }
  });
}

const drawPart = (column) => (painter, top, bottom) => {
  const marks = painter.marks(column);
  painter.plot(extent(marks), top, bottom, (y) => painter.line("part", marks, y));
};

/** The share of the members that said yes, for a chart that has no room for each. */
function drawTally(painter, top, bottom) {
  const { series, scale } = painter;
  painter.text("quiet", "votes", GUTTER - 8, (top + bottom) / 2 + 2, "right");
  painter.rule("rule", bottom);
  painter.clipped(top, bottom, () => {
    for (const { x, from, to } of painter.runs) {
      let yes = 0;
      for (let i = from; i < to; i++) yes |= series.votes[i];
      const count = series.members.filter((_, slot) => (yes >>> slot) & 1).length;
      const height = count && Math.max((count / series.members.length) * (bottom - top), 2);
      const colour = worstAnomaly(series, from, to) === null ? "quiet" : "anomaly";
      painter.box(colour, Math.min(x, scale.right - 1) - 1, bottom - height, 2, height);
    }
  });
}

/** The values take what a low window leaves, so that the time axis and what follows it stay in sight. */
function fullPanels(series, withParts) {
  const panels = [
    { height: Math.min(Math.max(innerHeight - 620, 170), 320), draw: drawValues },
    { title: "Score", height: 34, draw: drawScore },
    { title: "Votes", height: series.members.length * LANE_HEIGHT, draw: drawVotes },
  ];
  if (withParts && series.trend) panels.push({ title: "Trend", height: 48, draw: drawPart("trend") });
  if (withParts && series.seasonal?.some(Boolean)) panels.push({ title: "Seasonality", height: 48, draw: drawPart("seasonal") });
  return panels;
}

const briefPanels = (count) => [{ height: count > 3 ? 84 : 300 / (count + 0.5), draw: drawValues }, { height: 14, draw: drawTally }];

/** One above the other. */
function drawPanels(canvas, series, panels, scale, colours) {
  const above = (panel) => (panel.title ? TITLE_HEIGHT : 6);
  const height = panels.reduce((sum, panel) => sum + panel.height + above(panel), 2);
  const painter = new Painter(canvas, height, series, scale, colours);
  for (const { time } of timeTicks(scale)) painter.box("rule", Math.round(scale.x(time)), 6, 1, height);
  let top = 0;
  for (const panel of panels) {
    top += above(panel);
    if (panel.title) painter.text("text", panel.title, GUTTER, top - 7, "left");
    panel.draw(painter, top, (top += panel.height));
  }
}

function drawOverview(canvas, all, range, colours) {
  const height = 26, painter = new Painter(canvas, height, all[0], timeScale(range, 0, canvas.clientWidth), colours);
  const values = painter.marks("value");
  painter.line("expected", values, valueScale(extent(values), 2, height - 2).y);
  for (const series of all) {
    painter.stretches("anomaly", series.incidents, 0, 3);
    drawLabelEdges(painter, series, height);
  }
}

function drawLabelEdges(painter, { labels = [] }, bottom) {
  painter.stretches("label-edge", labels.filter((each) => each.caught), bottom - 3, 3);
  painter.stretches("wrong", labels.filter((each) => !each.caught), bottom - 3, 3);
}
