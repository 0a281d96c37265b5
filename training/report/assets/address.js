// The address holds what is shown: #NAME for a series, then &problem=ID for a problem, and &from=TIME&to=TIME for the zoom.

const ADDRESS = /^#?(?<name>.*?)(?:&problem=(?<problem>\w*))?(?:&from=(?<from>[^&]*)&to=(?<to>[^&]*))?$/s;

function addressOf({ series = "", problem, range }) {
  const [from, to] = range?.map((time) => new Date(time).toISOString()) ?? [];
  return `#${encodeURIComponent(series)}${problem ? `&problem=${problem}` : ""}${range ? `&from=${from}&to=${to}` : ""}`;
}

/** A stray % stays as it is. */
function unescaped(text) {
  return text.replace(/(%[\da-f]{2})+/gi, (run) => new TextDecoder().decode(Uint8Array.from(run.slice(1).split("%"), (hex) => parseInt(hex, 16))));
}

/** Mail, chat and people encode a name in their own ways, and may put its labels in another order. */
function seriesNamed(written) {
  const unordered = (name) => name.split(/\s*[{},]\s*/).sort().join();
  const readings = [unescaped(written), written, unescaped(written.replaceAll("+", " ")), unescaped(unescaped(written))];
  const found = (same) => readings.map((text) => report.series.find(({ name }) => same(name) === same(text))).find(Boolean);
  return found(String) ?? found(unordered);
}

function readAddress() {
  const { name, problem, from = "", to = "" } = location.hash.match(ADDRESS).groups;
  const range = [from, to].map((text) => Date.parse(unescaped(text)));
  return { name, problem, range: range[0] < range[1] ? range : null };
}
