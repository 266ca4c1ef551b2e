// The sources and runs behind those kinds of `attention` that no state stands for.

import { actionButton } from "./actions.js";
import { get, send } from "./client.js";
import { html } from "./dom.js";
import { ATTENTION } from "./health.js";
import { registerPage } from "./pages.js";
import {
  PAGE_SIZE, actions, badge, card, heading, link, number, pager, place, table, withCode,
} from "./parts.js";
import { runTable } from "./runs.js";
import { sourcePath } from "./source_actions.js";

const RUNS_LOOKED_AT = 500;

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
      await send("POST", `${sourcePath(name)}/resume`);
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
    get("v1/runs", { state, order: "newest", limit: RUNS_LOOKED_AT })));
  return pages.flatMap(({ runs }) => runs)
    .filter(({ reason }) => reason?.startsWith("no worker may")).slice(0, PAGE_SIZE);
}

async function attentionView(parameters, kind) {
  if (!Object.hasOwn(TITLES, kind)) return ["Not found", heading("There is no such page")];
  const [{ workflows, next }, runs] = await Promise.all([
    get("v1/workflows", { attention: kind, after: parameters.after, limit: PAGE_SIZE }),
    kind === "stranded" && !parameters.after ? strandedRuns() : [],
  ]);
  return [TITLES[kind],
    heading(TITLES[kind]),
    html("p", { class: "hint" }, withCode(ATTENTION[kind].remedy)),
    runs.length > 0 && card("Latest runs", runTable(runs, "")),
    (workflows.length > 0 || runs.length === 0) && card(null, warnedTable(kind, workflows)),
    pager(`attention/${kind}`, parameters, next)];
}

registerPage("attention", { one: attentionView, under: "overview" });
