// The sources and runs behind those kinds of `attention` that no state stands for.

import { actionButton } from "./actions.js";
import { get, send } from "./client.js";
import { html } from "./dom.js";
import { ATTENTION } from "./health.js";
import { registerPage } from "./pages.js";
import {
  PAGE_SIZE, actions, badge, card, heading, link, number, place, table, withCode,
} from "./parts.js";
import { runTable } from "./runs.js";

const SOURCES_PER_REQUEST = 1000;

// The API has no filter for these kinds. It tells them in a source's warnings.
const WARNINGS = {
  deferred: /^more items come than may fire/,
  missed: /^items were missed/,
  gap: /^gap: /,
  stranded: /^its poll waits/,
};

const TITLES = {
  deferred: "Sources with ever more deferred items",
  missed: "Sources that missed items",
  gap: "Feeds that had a gap",
  stranded: "What no present worker may run",
};

// The command that acknowledges would also start a source that is stopped.
function acknowledgeButton({ name, state }) {
  const isStopped = state === "paused" || state === "disabled";
  return actions(actionButton("Acknowledge", {
    subject: name,
    ask: () => (isStopped ? { text: `${name} is ${state}. Acknowledge, and resume it?` } : null),
    async run() {
      await send("POST", `v1/workflows/${encodeURIComponent(name)}/resume`);
      return `Acknowledged for ${name}.`;
    },
  }));
}

function warnedTable(kind, sources) {
  return table([
    ["State", (source) => badge(source.state), "wide"],
    ["Source", (source) => [
      link(place("sources", source.name), source.name),
      source.warnings.map((warning) => html("p", { class: "note" }, withCode(warning))),
    ], "main"],
    ["Deferred", (source) => number(source.deferred), "wide figure"],
    ["Missed", (source) => number(source.missed), "wide figure"],
    ["Actions", (source) => ["missed", "gap"].includes(kind) && acknowledgeButton(source),
      "buttons"],
  ], sources, "No source is concerned now.");
}

// A stranded step's run is in one of these states, and its reason says what it waits for.
async function strandedRuns() {
  const pages = await Promise.all(["running", "waiting"].map((state) =>
    get("v1/runs", { state, limit: PAGE_SIZE })));
  return pages.flatMap(({ runs }) => runs).filter(({ reason }) => reason?.includes("worker"));
}

async function findSources(kind, after) {
  const workflows = [];
  let next = after;
  do {
    const page = await get("v1/workflows", { after: next, limit: SOURCES_PER_REQUEST });
    workflows.push(...page.workflows.filter(({ warnings }) =>
      warnings.some((warning) => WARNINGS[kind].test(warning))));
    next = page.next;
  } while (next && workflows.length < PAGE_SIZE);
  return { workflows, next };
}

async function attentionView({ after }, kind, visit) {
  if (!Object.hasOwn(TITLES, kind)) return ["Not found", heading("There is no such page")];
  const top = () => [TITLES[kind],
    heading(TITLES[kind]), html("p", { class: "hint" }, withCode(ATTENTION[kind].remedy))];
  if (!visit.hasArrived) visit.show([...top(), html("progress", { "aria-label": "Looking" })]);
  const [{ workflows, next }, runs] =
    await Promise.all([findSources(kind, after), kind === "stranded" ? strandedRuns() : []]);
  // Going through every source is too much to repeat unasked.
  visit.resting = true;
  return [...top(),
    runs.length > 0 && card("Runs", runTable(runs, "")),
    (workflows.length > 0 || runs.length === 0) && card(null, warnedTable(kind, workflows)),
    next && html("p", { class: "pager" },
      link(place("attention", kind, { after: next }), "Next page →"))];
}

registerPage("attention", { one: attentionView, under: "overview" });
