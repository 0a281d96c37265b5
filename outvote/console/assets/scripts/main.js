// Choosing a screen by the address, and keeping it up to date. A screen has a `title`, `parts` and a `refresh`.

const POLL_EVERY = 400, HIDDEN_POLL_EVERY = 5 * SECOND; // the status, which tells of any change in the problems
const REFRESH_EVERY = 5 * SECOND; // a screen, for its points and clocks
const BEHIND = 10 * MINUTE; // a latest point that is older than this is marked
const THEME_KEY = "outvote.theme";
const FAULT_TITLES = {
  redis: "Redis is down, so what is shown may be out of date. ",
  kafka: "Kafka is down, so no new point is judged or shown. ",
};

const main = document.querySelector("main");
let current = null, refreshed = 0;

function screenAt(path) {
  const [, id] = path.match(/^\/problems\/(.+)/) ?? [];
  if (id) return problemScreen(id);
  if (path === "/series") return parameter("name") ? seriesScreen(parameter("name")) : seriesListScreen();
  return ({ "/answers": answersScreen, "/health": healthScreen, "/docs": referenceScreen }[path] ?? problemsScreen)();
}

function showTitle() {
  document.title = `${status?.open_pages ? `(${status.open_pages}) ` : ""}${current.title} · Outvote`;
}

async function refreshScreen() {
  const screen = current;
  refreshed = performance.now();
  await screen.refresh();
  if (screen === current) main.ariaBusy = null;
  showTitle();
}

function show(screen) {
  document.querySelector("dialog")?.close();
  current = screen;
  main.ariaBusy = true;
  main.replaceChildren(...screen.parts);
  const section = location.pathname.startsWith("/problems") ? "/" : location.pathname;
  for (const link of document.querySelectorAll("header nav a")) link.ariaCurrent = link.pathname === section ? "page" : null;
  refreshScreen();
}

function followLink(event) {
  const link = event.target.closest("a[href]");
  if (!link || !status || link.origin !== location.origin || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  history.pushState(null, "", link.href);
  show(screenAt(location.pathname));
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
}

function signInScreen() {
  const fields = [element("h1", "Sign in"), field("The console's token", input("token", { type: "password", required: true, autocomplete: "current-password" })),
    element("p.quiet", "It is the setting ", element("code", "console_token"), ". This browser will remember it.")];
  const signIn = form(fields, element("button.primary", "Sign in"), async ({ token }) => {
    localStorage.setItem(TOKEN_KEY, token.replace(/[^!-~]/g, ""));
    await get("/status").catch((error) => {
      localStorage.removeItem(TOKEN_KEY);
      throw error.status === 401 ? new Error("That is not the token.") : error;
    });
    poll();
  });
  return { title: "Sign in", refresh: () => {}, parts: [element("section.card.sign-in", signIn)] };
}

function showStatus() {
  const { name, faults, open_pages: pages, open_notices: notices } = status, age = Date.parse(status.now) - clock();
  byId("deployment").textContent = name === "outvote" ? "" : name;
  Object.assign(byId("open-count"), { hidden: !(pages + notices), textContent: pages || notices, className: `badge open ${pages ? "page" : "notice"}` });
  patch(byId("faults"), Object.entries(faults).map(([part, cause]) => element("p.banner.bad", element("b", FAULT_TITLES[part] ?? ""), withCode(cause))));
  byId("pulse").className = `quiet ${Object.keys(faults).length ? "down" : age > BEHIND || !status.clock ? "behind" : ""}`;
  patch(byId("pulse"), status.clock ? `Latest point ${age > BEHIND ? `${formatDuration(age)} ago` : `${formatNear(clock(), Date.parse(status.now))} UTC`}` : "No point yet");
}

async function poll() {
  const before = status, mood = ({ revision, faults }) => `${revision} ${Object.keys(faults)}`;
  try {
    status = await request("GET", "/api/v1/status", undefined, REFRESH_EVERY);
    showStatus();
    if (!before) show(screenAt(location.pathname));
    else if (mood(before) !== mood(status) || (!document.hidden && performance.now() - refreshed > REFRESH_EVERY)) refreshScreen();
  } catch (error) {
    if (error.status === 401) {
      status = null;
      return show(signInScreen());
    }
    byId("pulse").className = "quiet down";
    patch(byId("faults"), element("p.banner.bad", element("b", `${error.message}. `), "What is shown may be out of date."));
  }
  setTimeout(poll, document.hidden ? HIDDEN_POLL_EVERY : POLL_EVERY);
}

if (localStorage.getItem(THEME_KEY)) document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY);
followTheme(byId("theme"), (theme) => localStorage.setItem(THEME_KEY, theme));
document.addEventListener("click", followLink);
window.onpopstate = () => status && show(screenAt(location.pathname));
poll();
