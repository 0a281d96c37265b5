// Reducing a series to what a row of pixels can show.
//
// A series has a `name`, a usual `step`, and the columns time, value, expected, lower, upper, score, votes and anomaly.
// It has `members`, and stretches of time in `incidents`. Trend, seasonal, labels, falseAlerts and mutes are optional.

const GAP_STEPS = 10; // a line is broken where points are this many times their usual distance apart

/** The index of the first point at or after `time`. */
function firstFrom(times, time) {
  let low = 0, high = times.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

function nearestPoint(times, time) {
  const next = Math.min(firstFrom(times, time), times.length - 1);
  return next && time - times[next - 1] < times[next] - time ? next - 1 : next;
}

/** The points in view, as runs `from`..`to` that each fall on one pixel. A neighbour on each side carries lines out. */
function pixelRuns(series, scale) {
  const { time } = series, gap = GAP_STEPS * series.step;
  const last = Math.min(firstFrom(time, scale.end) + 1, time.length);
  const runs = [];
  for (let from = Math.max(firstFrom(time, scale.start) - 1, 0), to; from < last; from = to) {
    const x = scale.x(time[from]);
    to = Math.min(Math.max(firstFrom(time, scale.time(Math.floor(x) + 1)), from + 1), last);
    const afterGap = from > 0 && time[from] - time[from - 1] > Math.max(gap, scale.time(3) - scale.time(0));
    runs.push({ x, from, to, afterGap, inView: time[to - 1] >= scale.start && time[from] <= scale.end });
  }
  return runs;
}

/** A column's lowest and highest value in each run that has one. `joined` says that a line leads to it. */
function extremes(column, runs) {
  const found = [];
  let joined = false;
  for (const { x, from, to, afterGap, inView } of runs) {
    let low = Infinity, high = -Infinity;
    for (let i = from; i < to; i++) {
      if (column[i] < low) low = column[i];
      if (column[i] > high) high = column[i];
    }
    if (low <= high) found.push({ x, low, high, inView, joined: joined && !afterGap });
    joined = low <= high;
  }
  return found;
}

function extent(marks) {
  const seen = marks.some((mark) => mark.inView) ? marks.filter((mark) => mark.inView) : marks;
  if (!seen.length) return [0, 0];
  return [Math.min(...seen.map((mark) => mark.low)), Math.max(...seen.map((mark) => mark.high))];
}

/** Among the points `from`..`to`, or null. */
function worstAnomaly({ anomaly, score }, from, to) {
  let worst = null;
  for (let i = from; i < to; i++) if (anomaly[i] && (worst === null || score[i] > score[worst])) worst = i;
  return worst;
}

const votersAt = (series, point) => series.members.filter((_, slot) => (series.votes[point] >>> slot) & 1);

/** From the first to the last point of each run of set flags. */
function stretchesOf(time, flags) {
  const found = [];
  flags.forEach((set, at) => {
    if (set && flags[at - 1]) found.at(-1).end = time[at];
    else if (set) found.push({ start: time[at], end: time[at] });
  });
  return found;
}
