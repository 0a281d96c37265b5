// Calling the API, the address, and the parts of a screen that load something.

const TOKEN_KEY = "outvote.token";
const ANSWER_TIMEOUT = 60 * SECOND;

/** The deployment's latest status. */
let status = null;
const clock = () => Date.parse(status.clock ?? status.now);
const iso = (time) => new Date(Math.round(time)).toISOString();

function address(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => isShown(value) && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/** The token is in this origin's storage and not in a cookie, so no other site or port can have the browser send it. */
async function request(method, path, body, timeout = ANSWER_TIMEOUT) {
  const token = localStorage.getItem(TOKEN_KEY);
  const headers = { ...(token && { Authorization: `Bearer ${token}` }), ...(body && { "Content-Type": "application/json" }) };
  const response = await fetch(path, { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(timeout) }).catch(() => {
    throw new Error("The console does not answer");
  });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  throw Object.assign(new Error(answer?.error ?? `The console answered ${response.status}`), { status: response.status });
}

const get = (path, parameters) => request("GET", address(`/api/v1${path}`, parameters));
const send = (method, path, body) => request(method, `/api/v1${path}`, body);

const parameter = (name) => new URLSearchParams(location.search).get(name) ?? "";

/** Change the address, with no new entry in the history. */
function setParameters(changes) {
  history.replaceState(null, "", address(location.pathname, { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes }));
}

const rangeParameters = (range) => ({ from: range && iso(range[0]), to: range && iso(range[1]) });

function addressedRange() {
  const range = ["from", "to"].map((name) => Date.parse(parameter(name)));
  return range[0] < range[1] ? range : null;
}

const problemLink = (id) => `/problems/${encodeURIComponent(id)}`;
const seriesLink = (name, range) => address("/series", { name, ...rangeParameters(range) });
const labelWord = (key, value) => `${key}=${/^[\w.:/-]+$/.test(value) ? value : JSON.stringify(value)}`;
const labelLink = (key, value) => address("/", { q: labelWord(key, value), last: parameter("last") });
const withCode = (text = "") => text.split("`").map((part, at) => (at % 2 ? element("code", part) : part));
const errorLine = (error) => element("p.banner.bad", withCode(error.message));
/** A fault that the page's banner tells of is not told again. */
const isInBanner = (error) => Object.values(status?.faults ?? {}).includes(error.message);
const loadFailure = (error) => (isInBanner(error) ? nothing("This cannot be shown for now.") : errorLine(error));

/** A function that runs `work`, never twice at once, and once more if it was called meanwhile. */
function oneAtATime(work) {
  let running = null, again = false;
  const run = async () => {
    do {
      again = false;
      await work();
    } while (again);
  };
  return () => {
    again = true;
    return (running ??= run().finally(() => (running = null)));
  };
}

/** An element that shows what `load` gives, or why that failed. */
function loaded(load, made = element("div")) {
  made.refresh = oneAtATime(async () => patch(made, ...[await load().catch(loadFailure)].flat()));
  return made;
}

/** A list of the API, a page at a time. `render` gets a page's items, and `onPage` each page. */
function pagedList(path, { parameters = () => ({}), limit = 25, render, empty, onPage }) {
  let offset = 0;
  const turn = (to) => {
    offset = to;
    return list.refresh();
  };
  const list = loaded(async () => {
    let page = await get(path, { ...parameters(), offset, limit });
    if (offset && !page.items.length) page = await get(path, { ...parameters(), offset: (offset = 0), limit });
    onPage?.(page);
    const place = `${formatNumber(offset + 1)} to ${formatNumber(offset + page.items.length)} of ${formatNumber(page.total)}`;
    const pager = element("div.controls.pager", element("span.quiet", place),
      element("button", { disabled: !offset, onclick: () => turn(Math.max(offset - limit, 0)) }, "Previous"),
      element("button", { disabled: page.next === null, onclick: () => turn(offset + limit) }, "Next"));
    return page.total ? [render(page.items), page.total > limit && pager] : nothing(empty);
  });
  list.rewind = () => (offset = 0);
  return list;
}

const refreshAll = (...parts) => Promise.all(parts.map((part) => part.refresh()));

/** A chart of the API, as `Chart` takes it. */
function chartSeries(chart) {
  const numbers = (name) => [name, Float64Array.from(chart[name], (each) => each ?? NaN)];
  const steps = chart.time.slice(1).map((time, at) => time - chart.time[at]).sort((a, b) => a - b);
  const members = chart.members.map((name, slot) => ({ name, votes: chart.votes.filter((each) => (each >>> slot) & 1).length }));
  return {
    ...chart,
    ...Object.fromEntries(["value", "expected", "lower", "upper"].map(numbers)),
    name: chart.series,
    // Thinning leaves longer steps than the usual one, and they are no gaps.
    step: steps[Math.floor(steps.length * (chart.points > chart.time.length ? 0.9 : 0.5))] ?? MINUTE,
    members,
    incidents: stretchesOf(chart.time, chart.in_incident),
    mutes: stretchesOf(chart.time, chart.muted),
  };
}
