// What is drawn. A panel is a title, a height and a function that fills that much of the canvas.

const TITLE_HEIGHT = 22;
const LANE_HEIGHT = 14;
const AXIS_HEIGHT = 26;

function drawValues(painter, top, bottom) {
  const [values, lower, upper] = ["value", "lower", "upper"].map((column) => painter.marks(column));
  const [low, high] = extent(values), [floor, ceiling] = upper.length ? extent([...lower, ...upper]) : [low, high];
  // A wide band may run off the chart rather than flatten the values.
  const reach = (high - low) / 4 || Infinity;
  const span = [Math.max(Math.min(low, floor), low - reach), Math.min(Math.max(high, ceiling), high + reach)];
  painter.plot(span, top, bottom, (y) => {
    const { labels, incidents } = painter.series;
    painter.stretches("label", labels, top, bottom - top);
    painter.stretches("label-edge", labels, bottom - 3, 3);
    painter.stretches("incident", incidents, top, bottom - top);
    painter.stretches("anomaly", incidents, top, 3);
    painter.band(lower, upper, y);
    if (values.length * 2 < painter.scale.right) painter.line("expected", painter.marks("expected"), y);
    painter.line("value", values, y, values.length * 2 < painter.scale.right ? 1.5 : 1);
    painter.anomalies(y);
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
        if (series.score[i] >= 1) carried |= series.votes[i];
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

function panelsFor(series) {
  const panels = [
    { height: 290, draw: drawValues },
    { title: "Score", height: 48, draw: drawScore },
    { title: "Votes", height: series.members.length * LANE_HEIGHT, draw: drawVotes },
    { title: "Trend", height: 48, draw: drawPart("trend") },
  ];
  if (series.seasonal.some(Boolean)) panels.push({ title: "Seasonality", height: 48, draw: drawPart("seasonal") });
  return panels;
}

/** Draw the panels one above the other, and return their time scale. */
function drawPanels(canvas, series, range) {
  const panels = panelsFor(series);
  const height = panels.reduce((sum, panel) => sum + panel.height + (panel.title ? TITLE_HEIGHT : 6), 0);
  const painter = new Painter(canvas, height + AXIS_HEIGHT, series, range, GUTTER), { scale } = painter;
  for (const { time, text } of timeTicks(scale)) {
    painter.box("rule", Math.round(scale.x(time)), 6, 1, height - 2);
    if (scale.x(time) < scale.right - 24) painter.text("quiet", text, scale.x(time), height + AXIS_HEIGHT / 2, "center");
  }
  let top = 0;
  for (const panel of panels) {
    top += panel.title ? TITLE_HEIGHT : 6;
    if (panel.title) painter.text("text", panel.title, GUTTER, top - 8, "left");
    panel.draw(painter, top, (top += panel.height));
  }
  return scale;
}

function drawOverview(canvas, series, range) {
  const height = 34, painter = new Painter(canvas, height, series, range, 0), values = painter.marks("value");
  painter.line("expected", values, valueScale(extent(values), 2, height - 2).y);
  painter.stretches("anomaly", series.incidents, 0, 4);
  painter.stretches("label-edge", series.labels, height - 3, 3);
}
