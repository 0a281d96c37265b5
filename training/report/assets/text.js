// Building elements, and formatting numbers and times. Strings become text nodes, never markup.

const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const NOTHING = "–";

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** The children of a `dl`, from an object. Null values are left out. */
function definitions(terms) {
  return Object.entries(terms)
    .filter(([, value]) => value !== null)
    .flatMap(([term, value]) => [element("dt", {}, term), element("dd", {}, value)]);
}

/** A series' name as nodes, so that a long one wraps between its labels. */
const wrappable = (name) => name.split(/(?<=,)|(?=\{)/).flatMap((part) => [part, element("wbr", {})]);

const numberFormats = new Map();

function formatNumber(number, digits = 4, notation = "standard") {
  if (!Number.isFinite(number)) return NOTHING;
  const size = Math.abs(number);
  if (size >= 1e15 || (size && size < 1e-4)) notation = "scientific";
  // Whole digits are never rounded away.
  if (notation === "standard") digits = Math.max(digits, Math.ceil(Math.log10(size)));
  const key = notation + digits;
  if (!numberFormats.has(key)) {
    numberFormats.set(key, new Intl.NumberFormat("en", { maximumSignificantDigits: digits, notation }));
  }
  return numberFormats.get(key).format(number + 0);
}

/** Significant digits that tell numbers near `size` apart when they differ by `difference`. */
function digitsToTell(size, difference) {
  const digits = Math.floor(Math.log10(Math.abs(size))) - Math.floor(Math.log10(difference)) + 1;
  return Math.min(Math.max(digits || 1, 1), 15);
}

const formatFixed = (number, decimals) => (Number.isFinite(number) ? number.toFixed(decimals) : NOTHING);
const formatScore = (score) => formatFixed(Math.floor(score * 100) / 100, score < 100 ? 2 : 0);
const formatCount = (count, one, many = `${one}s`) => `${formatNumber(count)} ${count === 1 ? one : many}`;

/** In UTC, without seconds and milliseconds that are zero. */
function formatTime(time) {
  return new Date(time).toISOString().replace("T", " ").replace(/(:00)?\.000Z$|Z$/, "");
}

function formatDuration(milliseconds) {
  if (!Number.isFinite(milliseconds)) return NOTHING;
  const [unit, length] =
    Object.entries({ d: DAY, h: HOUR, min: MINUTE, s: SECOND }).find(([, each]) => milliseconds >= each) ?? ["ms", 1];
  return milliseconds ? `${formatNumber(milliseconds / length, 3)} ${unit}` : "0";
}
