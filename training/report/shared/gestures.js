// The stretch of time in view, and the ways in which a mouse or fingers change it.

const ZOOM_FACTOR = 2;
const LEAST_DRAG = 6; // pixels; anything less is a click or a tap

/** A subclass has `scale`, `draw` and `limit`, and may have `hover`, `tap` and `leave`. */
class TimeView {
  /** `onRange` hears of a change that a person made, once that has come to rest. */
  constructor(onRange) {
    this.onRange = onRange;
  }

  view(start, end) {
    this.range = this.limit(start, end);
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
    this.interrupt();
    this.resting = setTimeout(() => this.rest(), 200);
  }

  /** Forget a change that `onRange` has not heard of yet. */
  interrupt() {
    clearTimeout(this.resting);
    this.resting = null;
  }

  rest() {
    this.interrupt();
    if (this.area.isConnected) this.onRange?.(this.range);
  }

  zoom(factor, centre = (this.range[0] + this.range[1]) / 2) {
    this.view(...this.range.map((edge) => centre + (edge - centre) / factor));
  }

  /** By a share of what is in view. */
  move(share) {
    this.view(...this.range.map((edge) => edge + share * (this.range[1] - this.range[0])));
  }

  xOf(event) {
    const x = event.clientX - this.area.getBoundingClientRect().left;
    return Math.min(Math.max(x, this.scale.left), this.scale.right);
  }

  /** A mouse selects a stretch. One finger moves the view, and two keep hold of the times that they touched. */
  listen(area) {
    const selection = area.appendChild(element("div.selection", { hidden: true })), held = new Map();
    let dragged = false;
    const on = (type, listener) => area.addEventListener(type, (event) => this.scale && listener(event));
    const timeAt = (x) => timeScale(this.range, this.scale.left, this.scale.right).time(x);
    const release = (event) => {
      held.delete(event.pointerId);
      selection.hidden = true;
    };
    this.area = area;

    on("pointerdown", (event) => {
      if (event.button) return;
      if (event.isPrimary) held.clear();
      const x = this.xOf(event);
      held.set(event.pointerId, { from: x, x, time: timeAt(x) });
      dragged = held.size > 1;
    });
    on("pointermove", (event) => {
      if (event.pointerType !== "touch") this.hover?.(event);
      const pointer = event.buttons && held.get(event.pointerId);
      if (!pointer) return;
      pointer.x = this.xOf(event);
      dragged ||= Math.abs(pointer.x - pointer.from) >= LEAST_DRAG;
      if (!dragged) return;
      if (event.pointerType === "touch") return this.follow(...held.values());
      area.setPointerCapture(event.pointerId);
      Object.assign(selection.style, { left: `${Math.min(pointer.from, pointer.x)}px`, width: `${Math.abs(pointer.x - pointer.from)}px` });
      selection.hidden = false;
    });
    on("pointerup", (event) => {
      const pointer = held.get(event.pointerId);
      release(event);
      if (!pointer) return;
      if (!dragged) return event.target.closest("a, button") || this.tap?.(event);
      const ends = [pointer.time, timeAt(this.xOf(event))];
      if (event.pointerType !== "touch") this.view(Math.min(...ends), Math.max(...ends));
    });
    on("pointercancel", release);
    on("dragstart", (event) => event.preventDefault());
    on("pointerleave", (event) => event.pointerType === "touch" || this.leave?.());
    on("wheel", (event) => {
      // A plain scroll is left to the page. Browsers report a trackpad's pinch as a scroll with Ctrl.
      if (event.ctrlKey || event.metaKey) this.zoom(ZOOM_FACTOR ** (-event.deltaY / 150), timeAt(this.xOf(event)));
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.move(event.deltaX / area.clientWidth);
      else return;
      event.preventDefault();
    });
  }

  follow(first, second) {
    const { left, right } = this.scale;
    const perPixel = second ? (second.time - first.time) / (second.x - first.x) : (this.range[1] - this.range[0]) / (right - left);
    if (perPixel > 0 && perPixel < Infinity) this.view(...[left, right].map((x) => first.time + (x - first.x) * perPixel));
  }
}
