// From times and values to pixels, and where to put ticks.

const MONTH = 30.44 * DAY;
const TICK_STEPS = [
  ...[1, 10, 100].flatMap((power) => [power, 2 * power, 5 * power]),
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((count) => count * unit)),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 7, 14].map((count) => count * DAY),
  ...[1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200].map((count) => count * MONTH),
];
const PIXELS_PER_TIME_TICK = 70;
const PIXELS_PER_VALUE_TICK = 30;
const FIRST_MONDAY = 4 * DAY;

/** A window can be narrower than the gutter, and time must still run to the right. */
function timeScale([start, end], left, right) {
  right = Math.max(right, left + 1);
  const perPixel = (end - start) / (right - left);
  return {
    start, end, left, right,
    x: (time) => left + (time - start) / perPixel,
    time: (x) => start + (x - left) * perPixel,
  };
}

function timeTicks({ start, end, left, right }) {
  const least = ((end - start) / (right - left)) * PIXELS_PER_TIME_TICK;
  const step = TICK_STEPS.find((each) => each >= least) ?? TICK_STEPS.at(-1);
  const months = Math.round(step / MONTH);
  const timeOf = (count) => (months ? Date.UTC(1970, count * months) : FIRST_MONDAY + count * step);
  const ticks = [];
  for (let count = Math.floor((start - FIRST_MONDAY) / step) - 1; timeOf(count) <= end; count++) {
    if (timeOf(count) >= start) ticks.push({ time: timeOf(count), text: formatTick(timeOf(count), months) });
  }
  return ticks;
}

/** The labels of a time axis, placed from the left of an element. */
function tickLabels(scale) {
  const ticks = timeTicks(scale).filter(({ time }) => scale.x(time) < scale.right - 20 && scale.x(time) > 16);
  return ticks.map(({ time, text }) => element("span", { style: { left: `${scale.x(time)}px` } }, text));
}

function formatTick(time, months) {
  if (time % DAY) return formatTime(time).slice(11);
  const parts = months ? { year: "numeric", month: months < 12 ? "short" : undefined } : { month: "short", day: "numeric" };
  return new Date(time).toLocaleDateString("en", { ...parts, timeZone: "UTC" });
}

function valueScale([low, high], top, bottom) {
  // Halves, so that the span of the largest numbers is still a number.
  const half = (high / 2 - low / 2) * 1.12 || Math.abs(high) / 10 || 1;
  const middle = low / 2 + high / 2;
  const y = (value) => (top + bottom) / 2 - Math.max(-50, Math.min(50, (value - middle) / half)) * ((bottom - top) / 2);

  const count = Math.max((bottom - top) / PIXELS_PER_VALUE_TICK, bottom - top > 60 ? 4.5 : 3);
  const least = half / (count / 2);
  const step = [1, 2, 5, 10].map((each) => each * 10 ** Math.floor(Math.log10(least))).find((each) => each >= least);
  const first = Math.ceil((middle - half) / step);
  const digits = digitsToTell(Math.abs(middle) + half, step);
  const ticks = Array.from({ length: Math.ceil(count) + 1 }, (_, index) => (first + index) * step)
    .filter((value) => value <= middle + half)
    .map((value) => ({ value, text: formatNumber(value, digits, "compact") }));
  return { y, ticks };
}
