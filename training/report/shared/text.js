// Building elements, and formatting numbers and times. Strings become text nodes, never markup.

const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const NOTHING = "–";
const LABEL = /(?<=[{,])([^{,=]+)="((?:[^"\\]|\\.)*)"/g; // in a series' name

const byId = (id) => document.getElementById(id);

const isShown = (child) => child !== null && child !== undefined && child !== false;

/** `name` is a tag and its classes, as in "p.quiet". The properties may be left out, and so may children, by `false`. */
function element(name, ...rest) {
  const [tag, ...classes] = name.split("."), made = document.createElement(tag);
  const { style, dataset, ...properties } = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length) made.className = classes.join(" ").trim();
  Object.assign(made, properties);
  Object.assign(made.style, style);
  Object.assign(made.dataset, dataset);
  made.append(...rest.flat(Infinity).filter(isShown));
  return made;
}

const FOCUSABLE = "a, button, [tabindex]";

/** Replace the children only if they differ, and keep the focus, so that an update does not disturb a reader. */
function patch(parent, ...children) {
  const fresh = element("div", ...children), old = [...parent.childNodes];
  if (old.length === fresh.childNodes.length && old.every((each, at) => each.isEqualNode(fresh.childNodes[at]))) return;
  const identity = (each) => each.dataset.key ?? each.href ?? each.ariaLabel ?? each.textContent;
  const focused = parent !== document.activeElement && parent.contains(document.activeElement) && document.activeElement;
  parent.replaceChildren(...fresh.childNodes);
  if (!focused) return;
  const same = [...parent.querySelectorAll(FOCUSABLE)].find((each) => identity(each) === identity(focused) && !each.disabled);
  (same ?? Object.assign(parent, { tabIndex: -1 })).focus({ preventScroll: true });
}

const card = (title, ...children) => element("section.card", element("h2", title), ...children);
const nothing = (text) => element("p.nothing", text);

/** The children of a `dl`, from an object. Null values are left out. */
function definitions(terms) {
  return Object.entries(terms)
    .filter(([, value]) => isShown(value))
    .flatMap(([term, value]) => [element("dt", term), element("dd", value)]);
}

/** A series' name as nodes, so that a long one wraps between its labels. */
function wrappable(name) {
  const [metric, ...labels] = name.split(/(?<=",)|(?=\{)/);
  return [metric, element("span.labels", labels.flatMap((part) => [element("wbr"), part]))];
}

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
/** One below the threshold is never rounded up to it. */
const formatScore = (score) => formatFixed(score < 1 ? Math.min(score, 0.99) : score, score < 100 ? 2 : 0);
const formatCount = (count, one, many = `${one}s`) => `${formatNumber(count)} ${count === 1 ? one : many}`;

/** In UTC, without seconds and milliseconds that are zero. */
function formatTime(time) {
  return new Date(time).toISOString().replace("T", " ").replace(/(:00)?\.000Z$|Z$/, "");
}

/** Without the day, if that is the day of `near`. */
function formatNear(time, near) {
  const text = formatTime(Math.floor(time / SECOND) * SECOND);
  return Math.floor(time / DAY) === Math.floor(near / DAY) ? text.slice(11) : text;
}

/** A value beside another, with the digits that tell the two apart. */
function formatBeside(value, other, rate = false) {
  const digits = digitsToTell(value, Math.abs(value - other) / 50 || Math.abs(value) / 1000);
  return formatNumber(value, digits) + (rate && Number.isFinite(value) ? "/s" : "");
}

const formatLasting = (milliseconds) => (milliseconds > 0 ? formatDuration(milliseconds) : "1 point");

function formatDuration(milliseconds) {
  if (!Number.isFinite(milliseconds)) return NOTHING;
  const [unit, length] =
    Object.entries({ d: DAY, h: HOUR, min: MINUTE, s: SECOND }).find(([, each]) => milliseconds >= each) ?? ["ms", 1];
  return milliseconds ? `${formatNumber(milliseconds / length, 2)} ${unit}` : "0";
}
