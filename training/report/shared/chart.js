// One series in full, or several on one time axis, with a cursor that reads their points.

const LEAST_STEPS_IN_VIEW = 8;
const STEPS_AROUND_INCIDENT = 100;
const KEYS_HELP = "Left and right read points, up and down change series, N and P go to anomalies, " +
  "Shift with an arrow moves, plus and minus zoom, and 0 shows all.";
const LEGEND = [
  ["value", "Value", () => true],
  ["band", "Expected", () => true],
  ["anomaly", "Anomaly", () => true],
  ["incident", "Incident", () => true],
  ["muted", "Muted", (series) => series.mutes?.length],
  ["label", "Caught label", (series) => series.labels?.some((each) => each.caught)],
  ["missed", "Missed label", (series) => series.labels?.some((each) => !each.caught)],
  ["false", "False alert", (series) => series.falseAlerts?.length],
];

class Chart extends TimeView {
  /** `onRange` gets null for all. `onPick` gets a series and the time of a point that was clicked, tapped or entered. */
  constructor({ onRange, onPick }) {
    super((range) => onRange?.(this.isZoomed ? range : null));
    Object.assign(this, { onPick, all: [], cursor: null, withParts: innerHeight >= 1000 });
    const button = (text, ariaLabel, onclick) => element("button", { ariaLabel, onclick }, text);
    this.parts = element("button", { onclick: () => this.toggleParts() }, "Trend and season");
    this.legend = element("ul.legend");
    this.rangeText = element("span.quiet", { id: "range" });
    this.rows = element("div");
    this.marks = element("div.marks");
    this.crosshair = element("div.crosshair", { hidden: true });
    this.tooltip = element("div", { id: "tooltip", hidden: true });
    this.spoken = element("p.unseen", { role: "status" });
    this.axis = element("div.axis", { ariaHidden: true });
    this.window = element("div", { id: "window" });
    this.overview = element("div", { id: "overview", style: { marginLeft: `${GUTTER}px` } }, element("canvas"), this.window);
    const area = element("div", { id: "chart", tabIndex: 0, role: "group", ariaLabel: `Chart. ${KEYS_HELP}` },
      this.rows, this.marks, this.crosshair, this.tooltip);
    const controls = element("div.controls", this.rangeText, this.parts, button("+", "Zoom in", () => this.zoom(ZOOM_FACTOR)),
      button("−", "Zoom out", () => this.zoom(1 / ZOOM_FACTOR)), button("Show all", null, () => this.reset()));
    this.element = element("div.chart", element("div.toolbar", this.legend, controls),
      element("div", area, this.axis), this.overview, this.spoken);
    this.listen(area);
    area.ondblclick = () => this.reset();
    area.onkeydown = (event) => this.press(event);
    area.onblur = () => this.leave();
    this.overview.onpointerdown = this.overview.onpointermove = (event) => this.dragOverview(event);
    new ResizeObserver(() => area.clientWidth !== this.width && this.repaint()).observe(area);
    this.element.repaint = () => this.repaint();
  }

  get isZoomed() {
    return this.range[0] > this.whole[0] || this.range[1] < this.whole[1];
  }

  /** With `headings`, a node for each series, they are drawn in brief. `marks` are steps of a course. `bounds` widen the whole. */
  show(all, { range, headings, marks = [], bounds = [] } = {}) {
    const ends = [...all.flatMap(({ time }) => [time[0], time.at(-1)]), ...bounds], first = Math.min(...ends), last = Math.max(...ends);
    const step = Math.min(...all.map((series) => series.step)), margin = Math.max((last - first) / 400, step / 2);
    Object.assign(this, { all, step, headings, marked: marks, whole: [first - margin, last + margin] });
    this.range = this.resting ? this.limit(...this.range) : range ? this.limit(...range) : this.whole;
    while (this.rows.children.length > all.length) this.rows.lastChild.remove();
    while (this.rows.children.length < all.length) this.rows.append(element("div.row", element("div.row-heading"), element("canvas")));
    all.forEach((_, at) => patch(this.rows.children[at].firstChild, headings?.[at]));
    this.area.classList.toggle("marked", marks.length > 0);
    this.rows.firstChild.lastChild.id = "plot";
    this.parts.hidden = Boolean(headings) || !all[0].trend;
    patch(this.legend, LEGEND.filter(([, , has]) => all.some(has)).map(([name, text]) => element(`li.${name}`, text)));
    this.repaint();
  }

  toggleParts() {
    this.withParts = !this.withParts;
    this.draw();
  }

  repaint() {
    if (!this.all.length || !this.element.isConnected) return;
    this.colours = palette();
    drawOverview(this.overview.firstChild, this.all, this.whole, this.colours);
    this.draw();
  }

  draw() {
    const [start, end] = this.range, [first, last] = this.whole;
    this.width = this.area.clientWidth;
    const scale = (this.scale = timeScale(this.range, GUTTER, this.width));
    this.all.forEach((series, at) => {
      const panels = this.headings ? briefPanels(this.all.length) : fullPanels(series, this.withParts);
      drawPanels(this.rows.children[at].lastChild, series, panels, scale, this.colours);
    });
    this.axis.replaceChildren(...tickLabels(scale));
    this.marks.replaceChildren(...this.marked.filter(({ time }) => start <= time && time <= end).map(({ time, kind }) =>
      element(`span.${kind}`, { style: { left: `${scale.x(time)}px` } })));
    const percent = (length) => `${(100 * length) / (last - first)}%`;
    Object.assign(this.window.style, { left: percent(start - first), width: percent(end - start) });
    this.window.hidden = !this.isZoomed;
    const seen = this.all.flatMap(({ time }) => [time[firstFrom(time, start)], time[firstFrom(time, end) - 1]])
      .filter((time) => start <= time && time <= end);
    const ends = seen.length ? [Math.min(...seen), Math.max(...seen)] : this.range.map((time) => Math.round(time / SECOND) * SECOND);
    this.rangeText.textContent = `${ends.map(formatTime).join(" to ")} UTC`;
    this.parts.ariaPressed = this.withParts;
    this.showCursor();
  }

  /** As near to this range as the series allow. */
  limit(start, end) {
    const [first, last] = this.whole, length = Math.max(end - start, LEAST_STEPS_IN_VIEW * this.step);
    if (length >= last - first) return this.whole;
    const from = Math.min(Math.max((start + end - length) / 2, first), last - length);
    return [from, from + length];
  }

  reset() {
    this.view(...this.whole);
  }

  focus({ start, end }) {
    this.view(...rangeAround({ start, end }, this.step));
    this.area.scrollIntoView({ block: "nearest" });
  }

  dragOverview(event) {
    if (event.buttons !== 1 || !this.scale) return;
    this.overview.setPointerCapture(event.pointerId);
    const { left, right } = this.overview.getBoundingClientRect();
    const centre = timeScale(this.whole, left, right).time(event.clientX), half = (this.range[1] - this.range[0]) / 2;
    this.view(centre - half, centre + half);
  }

  press(event) {
    if (event.target !== this.area || !this.scale || event.ctrlKey || event.metaKey || event.altKey) return;
    const sideways = (by) => () => (event.shiftKey ? this.move(by / 4) : this.walk((_, point) => point + by));
    const toAnomaly = (by) => () => this.walk((series, point) => nextAnomaly(series, point, by));
    const zoom = (factor) => () => this.zoom(factor, this.cursor?.time);
    const action = {
      ArrowLeft: sideways(-1), ArrowRight: sideways(1), n: toAnomaly(1), p: toAnomaly(-1),
      Home: () => this.walk(() => 0), End: () => this.walk(({ time }) => time.length - 1),
      ...(this.all[1] && { ArrowUp: () => this.walk((_, point) => point, -1), ArrowDown: () => this.walk((_, point) => point, 1) }),
      "+": zoom(ZOOM_FACTOR), "=": zoom(ZOOM_FACTOR), "-": zoom(1 / ZOOM_FACTOR), 0: () => this.reset(),
      Enter: () => this.pick(), Escape: () => this.leave(),
    }[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action) return;
    action();
    event.preventDefault();
  }

  /** Move the cursor, which starts in the middle of the view, and keep it in sight. */
  walk(toPoint, rows = 0) {
    const [start, end] = this.range, half = (end - start) / 2, isInView = start <= this.cursor?.time && this.cursor.time <= end;
    const from = isInView ? this.cursor : { row: this.cursor?.row ?? -rows, time: start + half };
    const row = Math.min(Math.max(from.row + rows, 0), this.all.length - 1), series = this.all[row];
    const time = series.time[toPoint(series, nearestPoint(series.time, from.time))] ?? from.time;
    this.cursor = { row, time };
    if (time < start || time > end) this.view(time - half, time + half);
    if (rows) this.rows.children[row].scrollIntoView({ block: "nearest" });
    this.showCursor();
    const told = Object.entries(describePoint(series, nearestPoint(series.time, time))).filter(([, text]) => isShown(text));
    this.spoken.textContent = [series.name, ...told.map((pair) => pair.join(" "))].join(". ");
  }

  /** On the point under the pointer, or an anomalous one close by, which would be too small a target otherwise. */
  hover(event) {
    const row = Math.max([...this.rows.children].findLastIndex((each) => each.getBoundingClientRect().top <= event.clientY), 0);
    const series = this.all[row], x = this.xOf(event), reach = event.pointerType === "touch" ? 10 : 3;
    const [from, to] = [x - reach, x + reach].map((each) => firstFrom(series.time, this.scale.time(each)));
    const nearest = nearestPoint(series.time, this.scale.time(x));
    const isAlone = this.scale.x(series.time[nearest] + series.step) - this.scale.x(series.time[nearest]) > 3;
    const point = isAlone && series.anomaly[nearest] ? nearest : (worstAnomaly(series, from, to) ?? nearest);
    this.cursor = { row, time: series.time[point] };
    this.showCursor();
  }

  tap(event) {
    this.hover(event);
    this.pick();
  }

  pick() {
    const series = this.cursor && this.all[this.cursor.row];
    if (series) this.onPick?.(series, series.time[nearestPoint(series.time, this.cursor.time)]);
  }

  leave() {
    this.cursor = null;
    this.showCursor();
  }

  showCursor() {
    const { tooltip, crosshair, scale } = this, series = this.cursor && this.all[this.cursor.row];
    const point = series && nearestPoint(series.time, this.cursor.time), x = series && scale.x(series.time[point]);
    tooltip.hidden = crosshair.hidden = !series || x < scale.left || x > scale.right;
    if (tooltip.hidden) return;
    tooltip.replaceChildren(element("dl", definitions(describePoint(series, point))));
    crosshair.style.left = `${x}px`;
    const fits = x + 16 + tooltip.offsetWidth < this.width, top = this.rows.children[this.cursor.row].lastChild.offsetTop + 12;
    tooltip.style.left = `${fits ? x + 16 : Math.max(x - 16 - tooltip.offsetWidth, 0)}px`;
    tooltip.style.top = `${Math.max(Math.min(top, this.area.clientHeight - tooltip.offsetHeight), 0)}px`;
  }
}

function rangeAround({ start, end }, step) {
  const margin = Math.max(end - start, STEPS_AROUND_INCIDENT * step);
  return [start - margin, end + margin];
}

function nextAnomaly({ anomaly }, point, by) {
  for (let at = point + by; at >= 0 && at < anomaly.length; at += by) if (anomaly[at]) return at;
  return point;
}

function describePoint(series, point) {
  const time = series.time[point], band = series.upper[point] - series.lower[point];
  const holds = ({ start, end }) => start <= time && time <= end, label = series.labels?.find(holds);
  const estimate = (column) => formatNumber(series[column][point], digitsToTell(series[column][point], band / 20));
  const known = { Time: `${formatTime(time)} UTC`, Value: formatNumber(series.value[point], 12) + (series.rate ? "/s" : "") };
  const judged = { Label: label && (label.caught ? "caught" : "missed"), Alert: series.falseAlerts?.includes(time) && "false" };
  if (Number.isNaN(band)) return { ...known, Score: series.mutes?.some(holds) ? "muted" : "not scored", ...judged };
  return {
    ...known,
    Expected: `${estimate("expected")} (${estimate("lower")} to ${estimate("upper")})`,
    Trend: series.trend && estimate("trend"),
    Seasonality: series.seasonal?.[point] ? estimate("seasonal") : null,
    Score: formatScore(series.score[point]),
    Votes: votersAt(series, point).map((member) => member.name).join(", ") || "none",
    ...judged,
  };
}
