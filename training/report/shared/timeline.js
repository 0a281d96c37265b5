// Problems in lanes of groups, which shows what happened together. timeline.py makes the lanes.

const LEAST_TIMELINE = MINUTE, LONGEST_TIMELINE = 400 * DAY;

class Timeline extends TimeView {
  /** `problemLink` gives a problem's address, and `laneLink`, if any, that of a lane's name. */
  constructor({ onRange, problemLink, laneLink }) {
    super(onRange);
    Object.assign(this, { problemLink, laneLink, lanes: element("div"), grid: element("div.grid") });
    this.axis = element("div.axis", { ariaHidden: true });
    this.element = element("div.timeline", this.grid, this.lanes, this.axis);
    this.listen(this.element);
    new ResizeObserver(() => this.element.clientWidth !== this.width && this.draw()).observe(this.element);
  }

  show(lanes, range) {
    this.shown = lanes;
    if (!this.resting) this.range = this.limit(...range);
    this.draw();
  }

  limit(start, end) {
    const half = Math.min(Math.max(end - start, LEAST_TIMELINE), LONGEST_TIMELINE) / 2;
    return [(start + end) / 2 - half, (start + end) / 2 + half];
  }

  draw() {
    if (!this.shown) return;
    const [start, end] = this.range;
    const lanes = this.shown.map((lane) => [lane, lane.spans.filter((each) => each.end >= start && each.start <= end)]);
    patch(this.lanes, lanes.map(([lane, spans]) =>
      element("div.lane", this.laneName(lane), element("div.track", spans.toReversed().map((span) => this.bar(span))))));
    this.width = this.element.clientWidth;
    this.scale = timeScale(this.range, this.lanes.querySelector(".track")?.offsetLeft ?? 0, this.width);
    this.axis.replaceChildren(...tickLabels(this.scale));
    this.grid.replaceChildren(...timeTicks(this.scale).map(({ time }) => element("i", { style: { left: `${this.scale.x(time)}px` } })));
  }

  laneName({ name, gathers }) {
    if (!name) return element("span.lane-name.quiet", formatCount(gathers, "more group"));
    const href = this.laneLink?.(name);
    return element(href ? "a.lane-name" : "span.lane-name", { title: name, ...(href && { href }) }, groupName(name));
  }

  /** The lists link to the same problems, so a bar is no stop for the keyboard. */
  bar(span) {
    const title = `${span.severity}: ${span.title}\n${formatTime(span.start)} UTC, ${formatLasting(span.end - span.start)}`;
    const properties = { href: this.problemLink(span.problem), title, tabIndex: -1, style: barStyle(span, this.range) };
    return element(`a.bar.${span.severity}${span.open ? ".open" : ""}`, properties);
  }
}

/** One that is too short to see keeps a least width, and stays within its track. */
function barStyle({ start, end }, [first, last]) {
  const percent = (time) => Math.min(Math.max((100 * (time - first)) / (last - first || 1), 0), 100);
  return { left: `min(${percent(start).toFixed(2)}%, 100% - 6px)`, width: `${(percent(end) - percent(start)).toFixed(2)}%` };
}

/** Such as `host web1` for `{host="web1"}`. A series that is a group of its own keeps its name. */
function groupName(name) {
  if (!/^\{.*\}$/s.test(name)) return [name];
  return [...name.matchAll(LABEL)].flatMap(([, key, value], at, all) =>
    [at ? ", " : "", !all[1] && element("span.quiet", `${key} `), value.replace(/\\(.)/g, "$1")]);
}
