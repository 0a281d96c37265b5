// Unpacking what columns.py packed.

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
  const { name, rate, falseAlerts } = summary;
  return { name, rate, falseAlerts, ...series, ...JSON.parse(new TextDecoder().decode(bytes.subarray(read))) };
}
