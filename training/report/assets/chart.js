// The stretch of time in view, and the ways in which a person changes it.

const ZOOM_FACTOR = 2;
const LEAST_DRAG = 5; // pixels; anything less is a click
const LEAST_STEPS_IN_VIEW = 8;
const STEPS_AROUND_INCIDENT = 100;

class Chart {
  constructor() {
    this.area = byId("chart");
    this.overview = byId("overview");
    this.overview.style.marginLeft = `${GUTTER}px`;
    this.listenToPointer();
    this.listenToKeys();
    new ResizeObserver(() => this.repaint()).observe(this.area.parentElement);
  }

  show(series) {
    const first = series.time[0], last = series.time.at(-1);
    this.series = series;
    const margin = Math.max((last - first) / 400, series.step / 2);
    this.range = this.whole = [first - margin, last + margin];
    this.repaint();
  }

  repaint() {
    if (!this.series) return;
    drawOverview(this.overview.firstChild, this.series, this.whole);
    this.draw();
  }

  draw() {
    const [start, end] = this.range, [first, last] = this.whole, { time } = this.series;
    this.scale = drawPanels(byId("plot"), this.series, this.range);
    const percent = (length) => `${(100 * length) / (last - first)}%`;
    Object.assign(byId("window").style, { left: percent(start - first), width: percent(end - start) });
    const from = firstFrom(time, start), to = firstFrom(time, end);
    const ends = from < to ? [time[from], time[to - 1]] : this.range;
    byId("range").textContent = `${ends.map(formatTime).join(" to ")} UTC`;
    this.hidePoint();
  }

  /** Show as near to this range as the series allows, at the next frame. */
  view(start, end) {
    const [first, last] = this.whole;
    const length = Math.min(Math.max(end - start, LEAST_STEPS_IN_VIEW * this.series.step), last - first);
    const from = Math.min(Math.max((start + end - length) / 2, first), last - length);
    this.range = [from, from + length];
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
  }

  reset() {
    this.view(...this.whole);
  }

  zoom(factor, centre = (this.range[0] + this.range[1]) / 2) {
    this.view(...this.range.map((edge) => centre + (edge - centre) / factor));
  }

  /** By a share of what is in view. */
  move(share) {
    this.view(...this.range.map((edge) => edge + share * (this.range[1] - this.range[0])));
  }

  focus({ start, end }) {
    const margin = Math.max(end - start, STEPS_AROUND_INCIDENT * this.series.step);
    this.view(start - margin, end + margin);
    this.area.scrollIntoView({ block: "nearest" });
  }

  xOf(event) {
    const x = event.clientX - this.area.getBoundingClientRect().left;
    return Math.min(Math.max(x, this.scale.left), this.scale.right);
  }

  listenToPointer() {
    const { area, overview } = this, selection = byId("selection");
    let anchor = null;
    const onChart = (type, listener) => area.addEventListener(type, (event) => this.series && listener(event));
    onChart("pointerdown", (event) => {
      if (event.button) return;
      anchor = this.xOf(event);
      area.setPointerCapture(event.pointerId);
    });
    onChart("pointermove", (event) => {
      this.showPoint(event);
      if (anchor === null) return;
      const x = this.xOf(event);
      Object.assign(selection.style, { left: `${Math.min(anchor, x)}px`, width: `${Math.abs(x - anchor)}px` });
      selection.hidden = false;
    });
    onChart("pointerup", (event) => {
      const x = this.xOf(event);
      if (anchor === null || Math.abs(x - anchor) < LEAST_DRAG) return;
      this.view(this.scale.time(Math.min(anchor, x)), this.scale.time(Math.max(anchor, x)));
    });
    onChart("lostpointercapture", () => {
      anchor = null;
      selection.hidden = true;
    });
    onChart("pointerleave", () => this.hidePoint());
    onChart("dblclick", () => this.reset());
    onChart("wheel", (event) => {
      // A plain scroll is left to the page. Browsers report a pinch as a scroll with Ctrl.
      if (event.ctrlKey || event.metaKey) this.zoom(ZOOM_FACTOR ** (-event.deltaY / 150), this.scale.time(this.xOf(event)));
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.move(event.deltaX / area.clientWidth);
      else return;
      event.preventDefault();
    });

    overview.onpointerdown = overview.onpointermove = (event) => {
      if (event.buttons !== 1 || !this.series) return;
      overview.setPointerCapture(event.pointerId);
      const { left, right } = overview.getBoundingClientRect();
      const centre = timeScale(this.whole, left, right).time(event.clientX), half = (this.range[1] - this.range[0]) / 2;
      this.view(centre - half, centre + half);
    };
  }

  listenToKeys() {
    const zoomIn = () => this.zoom(ZOOM_FACTOR), zoomOut = () => this.zoom(1 / ZOOM_FACTOR), reset = () => this.reset();
    const keys = {
      "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: reset,
      ArrowLeft: () => this.move(-0.25), ArrowRight: () => this.move(0.25),
    };
    this.area.onkeydown = (event) => {
      if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      keys[event.key]();
      event.preventDefault();
    };
    byId("zoom-in").onclick = zoomIn;
    byId("zoom-out").onclick = zoomOut;
    byId("reset").onclick = reset;
  }

  /** The point under the pointer, or an anomalous one close by, which would be too small a target otherwise. */
  pointNear(x) {
    const { time, score } = this.series;
    let point = nearestPoint(time, this.scale.time(x));
    const to = firstFrom(time, this.scale.time(x + 3));
    for (let i = firstFrom(time, this.scale.time(x - 3)); i < to; i++) {
      if (score[i] >= 1 && score[i] > score[point]) point = i;
    }
    return point;
  }

  showPoint(event) {
    const point = this.pointNear(this.xOf(event)), x = this.scale.x(this.series.time[point]);
    if (x < this.scale.left || x > this.scale.right) return this.hidePoint();
    const tooltip = byId("tooltip"), crosshair = byId("crosshair");
    tooltip.replaceChildren(element("dl", {}, ...definitions(describePoint(this.series, point))));
    tooltip.hidden = crosshair.hidden = false;
    crosshair.style.left = `${x}px`;
    const y = event.clientY - this.area.getBoundingClientRect().top;
    const fits = x + 16 + tooltip.offsetWidth < this.area.clientWidth;
    tooltip.style.left = `${fits ? x + 16 : Math.max(x - 16 - tooltip.offsetWidth, 0)}px`;
    tooltip.style.top = `${Math.max(Math.min(y, this.area.clientHeight - tooltip.offsetHeight), 0)}px`;
  }

  hidePoint() {
    byId("tooltip").hidden = byId("crosshair").hidden = true;
  }
}

function describePoint(series, point) {
  const time = series.time[point], band = series.upper[point] - series.lower[point];
  const estimate = (column) => formatNumber(series[column][point], digitsToTell(series[column][point], band / 20));
  const known = { Time: `${formatTime(time)} UTC`, Value: formatNumber(series.value[point], 12) };
  if (Number.isNaN(band)) return { ...known, Score: "not scored" };
  return {
    ...known,
    Expected: `${estimate("expected")} (${estimate("lower")} to ${estimate("upper")})`,
    Trend: estimate("trend"),
    Seasonality: series.seasonal[point] ? estimate("seasonal") : null,
    Score: formatScore(series.score[point]),
    Votes: votersAt(series, point).map((member) => member.name).join(", ") || "none",
    Label: series.labels.some(({ start, end }) => start <= time && time <= end) ? "anomalous" : null,
  };
}
