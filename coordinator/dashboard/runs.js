// The list of runs, newest first.

import { get } from "./client.js";
import { html } from "./dom.js";
import { registerPage } from "./pages.js";
import {
  PAGE_SIZE, badge, card, errorNotice, heading, itemTitle, link, moment, pager, place, refine,
  sentence, table, toolbar,
} from "./parts.js";
import { bulkButtons, runButtons } from "./run_actions.js";
import { runView } from "./run_page.js";
import { RunSearch } from "./run_search.js";

const STATES = ["pending", "running", "waiting", "held", "succeeded", "failed", "cancelled"];

function runSummary(run) {
  return [
    html("a", { href: place("runs", run.id), class: "clamped" }, itemTitle(run.item)),
    html("p", { class: "note" }, `Run ${run.id} of ${run.workflow}`),
    run.reason &&
      html("p", { class: run.state === "failed" ? "note error-text" : "note" }, run.reason),
  ];
}

/**
 * @param {object[]} runs
 * @param {string} whenEmpty
 * @param {(id: string) => void} [onChange] Is told of a run that the reader acts on.
 * @returns {HTMLElement}
 */
export function runTable(runs, whenEmpty, onChange) {
  return table([
    ["State", (run) => badge(run.state)],
    ["Item", runSummary, "main"],
    ["Created", (run) => moment(run.created_at), "wide"],
    ["Actions", (run) => runButtons(run, { brief: true, onChange }), "wide buttons"],
  ], runs, whenEmpty);
}

// The address holds instants, so that it means the same in any time zone. The fields hold the
// reader's days, and the last day counts whole.
function dayField(label, name, instant) {
  const daysLater = name === "until" ? 1 : 0;
  const shown = new Date(Date.parse(instant) - daysLater);
  shown.setMinutes(shown.getMinutes() - shown.getTimezoneOffset());
  function onchange({ target }) {
    const day = new Date(`${target.value}T00:00`);
    day.setDate(day.getDate() + daysLater);
    refine({ [name]: day.toJSON() });
  }
  return html("label", { key: name }, label,
    html("input", { type: "date", name, value: shown.toJSON()?.slice(0, 10), onchange }));
}

function dateRange(parameters) {
  const { since, until } = parameters;
  const anyDate = place("runs", null, { ...parameters, since: null, until: null, after: null });
  return html("div", { class: "range" },
    dayField("From", "since", since), dayField("To", "until", until),
    (since || until) && link(anyDate, "Any date"));
}

function frame(parameters, counts, buttons, ...content) {
  const title = parameters.workflow ? `Runs of ${parameters.workflow}` : "Runs";
  return [title,
    heading(title, buttons),
    toolbar("runs", parameters, STATES.map((state) => [state, counts?.[state]]),
      "Search items and keys", dateRange(parameters)),
    content];
}

async function searchDrawing(parameters, query, visit) {
  const search = visit.state.search ??= visit.earlier?.state.search ?? new RunSearch(query);
  // The reader may have changed the run whose page they come back from.
  const visited = !visit.hasArrived && search.runs.find(({ id }) => isLinkTo(id, visit.earlier));
  if (visited) search.changed.add(visited.id);
  const whenEmpty = () => (search.next ? "No run fits so far. The next page looks further back."
    : "No run fits.");
  const drawing = () => frame(parameters, null, null,
    search.status(),
    (search.endedAt || search.runs.length > 0) &&
      card(null, runTable(search.runs, whenEmpty(), (id) => search.changed.add(id))),
    search.endedAt && pager("runs", parameters, search.next));
  await search.advance(() => visit.show(drawing()));
  return drawing();
}

function isLinkTo(id, position) {
  return position?.href === place("runs", id);
}

// Whether newer runs would push the one whose link has the focus off the end of the page.
function wouldLoseFocus(shown, fresh, position) {
  const run = shown?.runs.find(({ id }) => isLinkTo(id, position));
  return run && fresh.next && BigInt(run.id) < BigInt(fresh.next);
}

async function listDrawing(parameters, query, { state, earlier, hasArrived }) {
  const [stats, fresh] = await Promise.all([
    get("v1/stats"), get("v1/runs", { ...query, order: "newest", limit: PAGE_SIZE }),
  ]);
  const shown = state.page ?? earlier?.state.page;
  const focus = hasArrived ? { href: document.activeElement.getAttribute("href") } : earlier;
  const isKept = wouldLoseFocus(shown, fresh, focus);
  const { runs, next } = state.page = isKept ? shown : fresh;
  return frame(parameters, stats.runs, (runs.length > 1 || next) && bulkButtons(query),
    card(null, runTable(runs, "No run fits.")),
    pager("runs", parameters, next),
    isKept && html("p", { class: "notice warn floating" },
      "There are newer runs. The list stands still while a run's link has the focus."));
}

async function runsView(parameters, subject, visit) {
  const { workflow, state, q, since, until, after } = parameters;
  const query = { workflow, state, q, since, until, after };
  try {
    return await (q ? searchDrawing : listDrawing)(parameters, query, visit);
  } catch (error) {
    // The fields stay, so that what they hold can be mended.
    if (error.status !== 400) throw error;
    visit.resting = true;
    return frame(parameters, null, null, errorNotice(sentence(error.message), error.hint));
  }
}

registerPage("runs", { list: runsView, one: runView, tab: { label: "Runs", order: 30 } });
