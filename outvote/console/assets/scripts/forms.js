// Dialogs, and the answers that are given in them.

const TOAST_TIME = 8 * SECOND;
const WORDS = {
  false: ["Call it false", "The like of it will be quiet on these series. Anything clearly worse still alerts."],
  real: ["Call it real", "The like of it will stay loud, and training will not learn it as normal."],
  missed: ["Say that it should have paged", "The like of it will page from now on."],
};
const RECURRENCES = {
  Never: {}, "Every day": { every: "1d" }, "Every week": { every: "1w" },
  "Monday to Friday": { every: "1d", on: ["mon", "tue", "wed", "thu", "fri"] }, Weekends: { every: "1d", on: ["sat", "sun"] },
};

let toastTimer = null;

function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), TOAST_TIME);
}

const input = (name, properties) => element("input", { name, autocomplete: "off", spellcheck: false, ...properties });
const field = (label, control) => element("label", label, control);
const options = (texts) => texts.map((text) => element("option", text));
const timeField = (label, name, time) => field(`${label} (UTC)`, input(name, { value: formatTime(Math.floor(time / SECOND) * SECOND), required: true }));

/** `submit` gets the fields by name. If it fails, the form says why and keeps what was typed. */
function form(children, buttons, submit) {
  const failure = element("div", { role: "alert" });
  const made = element("form.stack", ...children, failure, element("div.controls", buttons));
  made.onsubmit = async (event) => {
    event.preventDefault();
    if (made.ariaBusy) return;
    made.ariaBusy = true;
    await submit(Object.fromEntries(new FormData(made))).catch((error) => failure.replaceChildren(errorLine(error)));
    made.ariaBusy = null;
  };
  return made;
}

/** `submit` gives what to tell once it is done, if anything. */
function ask(title, children, verb, submit) {
  const dialog = element("dialog", { ariaLabel: title, onclose: () => dialog.remove() });
  const buttons = [element("button", { type: "button", onclick: () => dialog.close() }, "Cancel"), element("button.primary", verb)];
  dialog.append(form([element("h2", title), ...children], buttons, async (fields) => {
    const outcome = await submit(fields);
    dialog.close();
    if (outcome) toast(outcome);
    refreshScreen();
  }));
  document.body.appendChild(dialog).showModal();
}

const noteField = () => field("Note", input("note", { maxLength: 2000, placeholder: "For whoever finds it later" }));
const giveFeedback = async (body) => (await send("POST", "/feedback", body)).effect;

function askFeedback(word, problem) {
  const [title, effect] = WORDS[word];
  ask(title, [element("p", element("b", problem.title)), element("p", effect), noteField()], "Give feedback",
    ({ note }) => giveFeedback({ word, about: problem.problem, note }));
}

function askRangeFeedback(series, [start, end]) {
  const effect = element("p", WORDS.missed[1]);
  const word = element("select", { name: "word", onchange: () => (effect.textContent = WORDS[word.value][1]) }, options(["missed", "false", "real"]));
  const times = element("div.pair", timeField("From", "start", start), timeField("Until", "end", end + SECOND - 1));
  ask("Give feedback on a range of time", [element("code", series), times, field("It was", word), effect, noteField()], "Give feedback",
    (fields) => giveFeedback({ ...fields, series: [series] }));
}

function askTakeBack(feedback) {
  ask("Take this feedback back", [element("p", `${feedback.word}: ${feedback.title}`)], "Take back", async () => {
    await send("DELETE", `/feedback/${feedback.id}`);
    return "The feedback is taken back.";
  });
}

/** To the minute, or null if there is no such zone. Sweden writes a time as ISO 8601 does. */
function timeIn(timeZone, time) {
  try {
    return new Date(time).toLocaleString("sv-SE", { timeZone }).slice(0, 16);
  } catch {
    return null;
  }
}

/** The first of the `globs` is filled in, and the others are offered. */
function askMute(globs = []) {
  const preview = loaded(async () => {
    if (!match.value) return "A glob must fit the whole name: * is any text, and ? any character.";
    const { total, items } = await get("/series", { match: match.value, limit: 1, order: "name" });
    return total ? `It matches ${formatCount(total, "series", "series")}${total > 1 ? ", such as" : ":"} ${items[0].series}` : "No known series matches.";
  }, element("div.quiet", { role: "status" }));
  const match = input("match", { value: globs[0] ?? "", required: true, placeholder: '*host="web1"*', oninput: preview.refresh });
  const offer = (glob) => element("button.chip", { type: "button", title: glob, onclick: () => preview.refresh((match.value = glob)) }, glob);
  const zones = element("datalist", { id: "zones" }, options(["UTC", ...Intl.supportedValuesOf("timeZone")]));
  const zone = input("timezone", { value: "UTC", required: true });
  zone.setAttribute("list", zones.id);
  // Mutes go by the points' own times, which may be behind the clock.
  const start = Math.floor(Math.min(clock(), Date.parse(status.now)) / MINUTE) * MINUTE;
  const from = input("start", { value: formatTime(start), required: true, oninput: () => (zone.oninput = null) });
  // Until a start is typed, it stays the same moment in whatever zone is chosen.
  zone.oninput = () => (from.value = timeIn(zone.value, start) ?? from.value);
  ask("Mute series", [
    field("Series", match), globs.length > 1 && element("div", globs.map(offer)), preview,
    element("div.pair", field("From", from), field("For", input("length", { value: "2h", required: true }))),
    element("div.pair", field("Repeat", element("select", { name: "repeat" }, options(Object.keys(RECURRENCES)))), field("Time zone", zone)),
    zones, field("Reason", input("reason", { maxLength: 2000, placeholder: "For whoever finds it later" })),
  ], "Mute", async ({ repeat, ...fields }) => {
    const { mute, schedule } = await send("POST", "/mutes", { ...fields, ...RECURRENCES[repeat] });
    return `Muted ${mute.match} ${schedule}.`;
  });
  preview.refresh();
}
