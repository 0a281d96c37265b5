// Tables, sparklines, and a model's facts.

const SVG = "http://www.w3.org/2000/svg";
const PAGE_SIZE = 200;

/** Fill `parent` a page of items at a time, so that thousands cost no more than a few. */
function paged(parent, items, render, wrap) {
  parent.append(...items.slice(0, PAGE_SIZE).map(render));
  const rest = items.slice(PAGE_SIZE);
  if (!rest.length) return;
  const onclick = () => {
    more.remove();
    paged(parent, rest, render, wrap);
  };
  const more = parent.appendChild(wrap(element("button", { onclick }, `Show more (${formatNumber(rest.length)} left)`)));
}

/**
 * Each column is a heading, a function from an item to its cell, and optionally classes and an explanation.
 * On a narrow screen a row wraps, and each cell but those of the class `lead` or `bare` carries its heading.
 */
function table(items, columns) {
  const shown = columns.filter(Boolean), body = element("tbody");
  const headings = shown.map(([heading, , className = "", title]) => element("th", { className, ...(title && { title }) }, heading));
  const render = (item) =>
    element("tr", shown.map(([label, cell, className = ""]) => element("td", { className, dataset: { label } }, cell(item))));
  paged(body, items, render, (button) => element("tr", element("td.bare", { colSpan: shown.length }, button)));
  return element("table", element("thead", element("tr", headings)), body);
}

/** Of the stretches that thinning.py gives. */
function sparkline(stretches) {
  const shape = (tag, attributes) => {
    const made = document.createElementNS(SVG, tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  };
  const picture = shape("svg", { class: "sparkline", viewBox: `-1 -22 ${stretches.length + 1} 24`, preserveAspectRatio: "none", "aria-hidden": true });
  const line = stretches.map(([low, high], x) => (low + high < (stretches[x - 1]?.[0] ?? 0) * 2 ? `${x} ${-high}V${-low}` : `${x} ${-low}V${-high}`));
  const anomalies = stretches.map(([low, high, anomaly], x) => (anomaly ? `M${x} ${-low}V${-high}` : ""));
  if (line.length) picture.append(shape("path", { d: `M${line.join("L")}` }), shape("path", { class: "anomalous", d: anomalies.join("") }));
  return picture;
}

function modelFacts(model) {
  if (!model) return definitions({ Trained: "No: the online members learn as the points arrive" });
  const [start, end] = [model.start, model.end].map((time) => formatTime(Date.parse(time)));
  return definitions({
    Trained: `${start} to ${end}`,
    Points: `${formatNumber(model.points)}, every ${model.step}`,
    Type: model.type === "counter" ? "counter, shown as its rate per second" : model.type,
    Trend: model.trend_per_day ? `${formatNumber(model.trend_per_day, 3)} a day` : "none",
    Periods: model.periods.length ? `${model.periods.join(", ")} (${model.timezone})` : "none",
    Threshold: formatNumber(model.threshold, 3),
  });
}

/** Each member has a name, and its count of yes `votes`. */
function memberTable(members, model) {
  const chosen = ({ name }) => model.members[name] ?? { parameters: {} };
  const formatParameter = ([name, value]) => `${name}\u00a0${typeof value === "number" ? formatNumber(value, 3) : value}`;
  return table(members, [
    ["Member", (each) => each.name, "lead fit"],
    ["Yes votes", (each) => formatNumber(each.votes), "number"],
    model && ["Weight", (each) => formatFixed(chosen(each).weight, 2), "number"],
    model && ["Parameters", (each) => Object.entries(chosen(each).parameters).map(formatParameter).join(", "), "wrap"],
  ]);
}
