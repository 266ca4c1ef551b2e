// The list of runs, newest first, and the page of one.

import { actionButton } from "./actions.js";
import { get, send } from "./client.js";
import { html } from "./dom.js";
import { registerPage } from "./pages.js";
import {
  PAGE_SIZE, actions, badge, capitalised, card, counted, errorNotice, facts, heading, link, moment,
  pager, place, table, toolbar,
} from "./parts.js";

const TITLE_FIELDS = ["title", "name", "subject", "text", "message", "key"];
const TITLE_LENGTH = 200;
// A search answers in short pages. After this many, the reader is asked whether to go on.
const MAX_SEARCH_PAGES = 80;

const RUN_COMMANDS = {
  pending: ["cancel"],
  running: ["cancel"],
  waiting: ["cancel"],
  held: ["release", "cancel"],
  failed: ["retry", "replay"],
  succeeded: ["replay"],
  cancelled: ["replay"],
};

const RUN_WARNINGS = {
  cancel: "Its remaining steps will not run.",
  replay: "Every step will run again, as a new delivery.",
};

/** @type {(item: unknown) => string} */
export function itemTitle(item) {
  const field = TITLE_FIELDS.find((name) => typeof item?.[name] === "string" && item[name]);
  if (field) return item[field].slice(0, TITLE_LENGTH);
  if (Array.isArray(item?.items)) return counted(item.items.length, "item");
  return JSON.stringify(item ?? null).slice(0, TITLE_LENGTH);
}

function runButtons({ id }, commands) {
  return actions(commands.map((command) => actionButton(capitalised(command), {
    subject: `run ${id}`,
    primary: !RUN_WARNINGS[command],
    ask: () => RUN_WARNINGS[command] &&
      { text: `${capitalised(command)} run ${id}?`, detail: RUN_WARNINGS[command] },
    run: async () => `Run ${id} is ${(await send("POST", `v1/runs/${id}/${command}`)).state}.`,
  })));
}

function runSummary(run) {
  return [
    html("a", { href: place("runs", run.id), class: "clamped" }, itemTitle(run.item)),
    html("p", { class: "note" }, `Run ${run.id} of ${run.workflow}`),
    run.reason &&
      html("p", { class: run.state === "failed" ? "note error-text" : "note" }, run.reason),
  ];
}

/** @type {(runs: object[], whenEmpty: string) => HTMLElement} */
export function runTable(runs, whenEmpty) {
  const everyday = (run) => RUN_COMMANDS[run.state].filter((command) => command !== "replay");
  return table([
    ["State", (run) => badge(run.state)],
    ["Item", runSummary, "main"],
    ["Created", (run) => moment(run.created_at), "wide"],
    ["Actions", (run) => runButtons(run, everyday(run)), "wide buttons"],
  ], runs, whenEmpty);
}

async function loadRuns({ workflow, state, q, after }) {
  const runs = [];
  let next = after;
  for (let pages = 0; pages < MAX_SEARCH_PAGES; pages++) {
    const page = await get("v1/runs", {
      workflow, state, q, after: next, order: "newest", limit: PAGE_SIZE - runs.length,
    });
    runs.push(...page.runs);
    next = page.next;
    if (!next || runs.length === PAGE_SIZE) break;
  }
  return { runs, next };
}

function bulkActions({ workflow, state, q }, runs) {
  const commands = { failed: ["retry"], held: ["release", "cancel"] }[state];
  const which = `every ${state} run${workflow ? ` of ${workflow}` : ""}`;
  return commands && !q && runs.length > 1 && actions(commands.map((command) => actionButton(
    `${capitalised(command)} all`, {
      ask: () => ({ text: `${capitalised(command)} ${which}?` }),
      async run() {
        const { changed } = await send("POST", `v1/runs/${command}`, { query: { workflow, state } });
        return `${counted(changed, "run")} changed.`;
      },
    })));
}

async function runsView(parameters) {
  const [stats, { runs, next }] = await Promise.all([get("v1/stats"), loadRuns(parameters)]);
  const title = parameters.workflow ? `Runs of ${parameters.workflow}` : "Runs";
  return [title,
    heading(title, bulkActions(parameters, runs)),
    toolbar("runs", parameters, Object.entries(stats.runs), "Search items and keys"),
    card(null, runTable(runs, next ? "No run fits so far. The next page looks further back."
      : "No run fits.")),
    pager("runs", parameters, next)];
}

/** @type {(value: unknown, label: string) => HTMLElement} */
export function jsonBlock(value, label) {
  return html("pre", { tabindex: 0, role: "group", "aria-label": label },
    JSON.stringify(value ?? null, null, 2));
}

function stepEntry(step) {
  const notes = [
    step.kind,
    step.attempts > 0 && counted(step.attempts, "attempt"),
    step.elements > 0 && `${step.elements_done} of ${counted(step.elements, "element")} done`,
  ];
  return html("li", null,
    html("p", { class: "step-line" }, badge(step.state), html("strong", null, step.id),
      html("span", { class: "note" }, notes.filter(Boolean).join(", "))),
    step.error && html("p", { class: "error-text" }, step.error),
    step.result !== undefined && step.result !== null && jsonBlock(step.result, "Result"));
}

function stepList(steps) {
  return steps.length === 0 ? html("p", { class: "empty" }, "No step has started.")
    : html("ol", { class: "steps" }, steps.map(stepEntry));
}

async function runView(parameters, id) {
  const run = await get(`v1/runs/${encodeURIComponent(id)}`);
  return [`Run ${run.id}`,
    heading(`Run ${run.id}`, badge(run.state), runButtons(run, RUN_COMMANDS[run.state])),
    errorNotice(run.reason, run.hint, run.state === "failed" ? "bad" : "warn"),
    card(null, facts([
      ["Workflow", link(place("sources", run.workflow), run.workflow)],
      ["Created", moment(run.created_at)],
      ["Goes on", run.wake_at && moment(run.wake_at)],
      ["Finished", run.finished_at && moment(run.finished_at)],
      ["Replays", run.replay || null],
      ["Instance", run.instance],
      ["Key", html("code", null, run.key)],
    ])),
    html("div", { class: "halves" },
      card("Steps", stepList(run.steps)), card("Item", jsonBlock(run.item, "Item")))];
}

registerPage("runs", { list: runsView, one: runView, tab: { label: "Runs", order: 30 } });
