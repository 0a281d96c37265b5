// Unpacking what columns.py packed, and reducing it to what a row of pixels can show.

const GAP_STEPS = 10; // a line is broken where points are this many times their usual distance apart

const report = JSON.parse(byId("report").textContent);
const blobs = [...byId("blobs").children];
report.series.forEach((summary, index) => (summary.blob = blobs[index]));

async function inflate(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** A series with a Float64Array for each column, and its members, incidents and labels. */
async function unpack(summary) {
  const bytes = await inflate(summary.blob.textContent);
  const series = {};
  let read = 0;
  for (const name of report.columns) {
    const column = new Uint8Array(summary.shown * 8);
    for (let plane = 0; plane < 8; plane++) {
      for (let at = plane; at < column.length; at += 8) column[at] = bytes[read++];
    }
    series[name] = new Float64Array(column.buffer);
  }
  for (let i = 1; i < summary.shown; i++) series.time[i] += series.time[i - 1];
  return { ...series, ...JSON.parse(new TextDecoder().decode(bytes.subarray(read))) };
}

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

const votersAt = (series, point) => series.members.filter((_, slot) => (series.votes[point] >>> slot) & 1);
