// The mutes and the feedback that have been given.

function askEndMute({ id, match }) {
  ask("End this mute", [element("code", match), element("p", "What is still wrong will page. What it has muted so far stays out of training.")], "End it", async () => {
    await send("POST", `/mutes/${id}/end`);
    return "The mute has ended.";
  });
}

function askDeleteMute({ id, match }) {
  ask("Delete this mute", [element("code", match), element("p", "It will be as if it had never been, so training will learn the points that it muted.")], "Delete it", async () => {
    await send("DELETE", `/mutes/${id}`);
    return "The mute is deleted.";
  });
}

function answersScreen() {
  const action = (text, { id }, onclick) => element("button", { dataset: { key: text + id }, onclick }, text);
  const mutes = pagedList("/mutes", {
    empty: "There are none. A mute keeps chosen series from raising anything, as during maintenance.",
    render: (items) => table(items, [
      ["State", (each) => badge(each.state === "ended" ? "plain" : "word", each.state), "bare"],
      ["Series", (each) => element("code", each.mute.match), "lead wrap"],
      ["When", (each) => each.schedule, "bare wrap"],
      ["Reason", (each) => each.mute.reason, "wrap"],
      ["Change", ({ mute, state }) => [state !== "ended" && action("End", mute, () => askEndMute(mute)), action("Delete", mute, () => askDeleteMute(mute))], "bare number"],
    ]),
  });
  const subject = ({ feedback: { about, title, marks }, of_problem }) =>
    of_problem || marks ? element("a", { href: of_problem ? problemLink(about) : seriesLink(marks[0].series) }, title) : title;
  const feedback = pagedList("/feedback", {
    empty: "There is none. Call a problem false or real on its page, and say on a series' page that something was missed.",
    render: (items) => table(items, [
      ["Word", (each) => badge("word", each.feedback.word), "bare"],
      ["About", (each) => [subject(each), element("p.quiet", each.effect)], "lead wrap"],
      ["Started (UTC)", (each) => formatTime(Date.parse(each.feedback.start))],
      ["Note", (each) => each.feedback.note, "wrap"],
      ["Change", (each) => action("Take back", each.feedback, () => askTakeBack(each.feedback)), "bare number"],
    ]),
  });
  const head = element("div.heading", element("div", element("h1", "Answers"), element("p.quiet", "What people have told this deployment")),
    element("button.primary", { onclick: () => askMute() }, "New mute"));
  return { title: "Answers", refresh: () => refreshAll(mutes, feedback), parts: [head, card("Mutes", mutes), card("Feedback", feedback)] };
}
