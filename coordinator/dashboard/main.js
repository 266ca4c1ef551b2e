// Shows the page that the address names, keeps it fresh, and says when it is not.

import { markBusy } from "./actions.js";
import { cancelReads, get } from "./client.js";
import { html, patch } from "./dom.js";
import { currentPlace, pages, setRedraw } from "./pages.js";
import { duration, errorNotice, heading, place, sentence } from "./parts.js";
import { setIdentity } from "./session.js";

const REFRESH_MS = 3000;
const MAX_POSITIONS = 50;
const THEME_KEY = "picket-theme";

const viewElement = document.getElementById("view");
const troubleElement = document.getElementById("trouble");
// Where the reader was on each entry of the history: its scroll, and the link that had the focus.
const positions = new Map();
let visit = null;
let shown = { page: null, at: 0, isError: false };
let isIdentified = false;
let refreshTimer, ageTimer;

function drawTabs(section) {
  const current = pages.get(section)?.under ?? section;
  const tabs = [...pages].filter(([, { tab }]) => tab && (tab.when?.() ?? true))
    .sort(([, a], [, b]) => a.tab.order - b.tab.order);
  patch(document.getElementById("tabs"), tabs.map(([name, { tab }]) => html("a", {
    key: name, href: place(name), "aria-current": name === current && "page",
  }, tab.label)));
}

function rememberPosition() {
  if (!visit?.hasArrived) return;
  const link = document.activeElement.closest("main a");
  positions.delete(visit.entry);
  positions.set(visit.entry, {
    scroll: scrollY, href: link?.getAttribute("href"), top: link?.getBoundingClientRect().top,
    state: visit.state,
  });
  if (positions.size > MAX_POSITIONS) positions.delete(positions.keys().next().value);
}

// Rows may have come since, so the link that was followed goes back to where it was in the window.
function restorePosition({ scroll = 0, href, top } = {}) {
  const link = href && viewElement.querySelector(`a[href="${CSS.escape(href)}"]`);
  scrollTo(0, link ? scrollY + link.getBoundingClientRect().top - top : scroll);
  link?.focus({ preventScroll: true });
}

function show([title, ...content], isError = false) {
  const page = `${visit.section}/${visit.subject}`;
  if (page !== shown.page) {
    viewElement.replaceChildren();
    if (shown.page) viewElement.focus({ preventScroll: true });
  }
  shown = { page, at: Date.now(), isError, visit };
  patch(viewElement, content);
  warn(null);
  viewElement.ariaBusy = null;
  markBusy();
  drawTabs(visit.section);
  document.title = `${title} · Picket`;
}

function warn(failure) {
  troubleElement.hidden = !failure;
  document.body.classList.toggle("stale", Boolean(failure));
  // Only the cause is an alert, or a screen reader would say each new age.
  patch(troubleElement, failure && [
    html("strong", { role: "alert" }, sentence(failure.message)),
    ` What you see is ${duration(Date.now() - shown.at)} old.`,
  ]);
  clearTimeout(ageTimer);
  if (failure) ageTimer = setTimeout(warn, 1000, failure);
}

// What is on show stays there through an outage, under a warning.
function showFailure(failure) {
  const isOutage = failure.status < 400 || failure.status === 429 || failure.status >= 500;
  if (failure.status === undefined) console.error(failure);
  if (isOutage && shown.visit === visit && !shown.isError) return warn(failure);
  show(["Error", errorNotice(sentence(failure.message), failure.hint)], true);
}

function missingView() {
  return ["Not found", heading("There is no such page")];
}

async function identify() {
  setIdentity(await get("v1/me"));
  isIdentified = true;
}

async function drawOnce(mine, isRefresh) {
  const page = pages.get(mine.section);
  const view = (mine.subject ? page?.one : page?.list) ?? missingView;
  try {
    // For a page at rest, this is also what notices an outage.
    if (isRefresh || !isIdentified) await identify();
    const isResting = isRefresh && mine.resting && !shown.isError;
    const drawing = isResting ? null : await view(mine.parameters, mine.subject, mine);
    if (mine !== visit) return;
    if (drawing) show(drawing);
    else warn(null);
    if (!mine.hasArrived && !mine.isRefinement) restorePosition(mine.earlier);
    mine.hasArrived = true;
  } catch (failure) {
    if (mine === visit) showFailure(failure);
  }
}

// A visit's drawings come one after another, and at most one waits.
function draw(isRefresh = false) {
  const mine = visit;
  clearTimeout(refreshTimer);
  mine.isAsked ||= !isRefresh;
  mine.waiting ??= mine.drawing.then(async () => {
    const { isAsked } = mine;
    Object.assign(mine, { waiting: null, isAsked: false });
    if (mine === visit) await drawOnce(mine, !isAsked);
    if (mine === visit && !mine.waiting && !document.hidden) {
      refreshTimer = setTimeout(draw, REFRESH_MS, true);
    }
  });
  mine.drawing = mine.waiting;
  return mine.drawing;
}

function arrive() {
  cancelReads();
  if (!history.state?.entry) history.replaceState({ entry: Math.random() }, "");
  const { entry } = history.state;
  const isRefinement = entry === visit?.entry;
  if (isRefinement) positions.delete(entry);
  const mine = {
    ...currentPlace(), entry, address: location.hash, isRefinement, earlier: positions.get(entry),
    state: {}, resting: false, drawing: Promise.resolve(),
    show: (drawing) => mine === visit && show(drawing),
  };
  visit = mine;
  viewElement.ariaBusy = "true";
  drawTabs(mine.section);
  return draw();
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = getComputedStyle(root).colorScheme === "dark";
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem(THEME_KEY, root.dataset.theme);
}

document.addEventListener("keydown", (event) => {
  const field = document.getElementById("search");
  if (event.key === "/" && field && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    field.focus();
  }
});
document.addEventListener("visibilitychange", () => document.hidden || draw(true));
document.getElementById("theme").addEventListener("click", switchTheme);
// The policy lets no form be sent.
viewElement.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", () => {
  rememberPosition();
  arrive();
});

history.scrollRestoration = "manual";
document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "system";
setRedraw(() => (visit.address === location.hash ? draw() : arrive()));
arrive();
