// The page of one run: its steps with each attempt, and its item.

import { get } from "./client.js";
import { diffBlock, hasDiff } from "./diff.js";
import { html } from "./dom.js";
import {
  badge, card, counted, errorNotice, facts, fullTime, heading, itemTitle, jsonBlock, link, moment,
  place,
} from "./parts.js";
import { runButtons } from "./run_actions.js";

function attemptList({ attempts, history = [] }) {
  const entry = ({ at, status, error }) => html("li", null,
    html("time", { datetime: at, class: "note" }, fullTime(at)),
    html("span", { class: `badge ${error ? "bad" : "good"}` }, status ?? (error ? "failed" : "ok")),
    error && html("p", { class: "error-text" }, error));
  return history.length > 0 && [
    attempts > history.length && html("p", { class: "note" }, `The last ${history.length}:`),
    html("ol", { class: "attempts", "aria-label": "Attempts" }, history.map(entry)),
  ];
}

function stepEntry(step) {
  const notes = [
    step.kind,
    step.attempts > 0 && counted(step.attempts, "attempt"),
    step.elements > 0 && `${step.elements_done} of ${counted(step.elements, "element")} done`,
  ];
  const isTold = step.history?.at(-1)?.error === step.error;
  return html("li", { key: step.id },
    html("p", { class: "step-line" }, badge(step.state), html("strong", null, step.id),
      html("span", { class: "note" }, notes.filter(Boolean).join(", "))),
    attemptList(step),
    step.error && !isTold && html("p", { class: "error-text" }, step.error),
    step.result !== undefined && step.result !== null && jsonBlock(step.result, "Result"));
}

function stepList(steps) {
  return steps.length === 0 ? html("p", { class: "empty" }, "No step has started.")
    : html("ol", { class: "steps" }, steps.map(stepEntry));
}

/** @type {import("./pages.js").View} */
export async function runView(parameters, id) {
  const run = await get(`v1/runs/${encodeURIComponent(id)}`);
  return [`Run ${run.id}`,
    heading(`Run ${run.id}`, badge(run.state), runButtons(run)),
    errorNotice(run.reason, run.hint, run.state === "failed" ? "bad" : "warn"),
    card(null, facts([
      ["Item", itemTitle(run.item)],
      ["Workflow", link(place("sources", run.workflow), run.workflow)],
      ["Created", moment(run.created_at)],
      ["Goes on", run.wake_at && moment(run.wake_at)],
      ["Finished", run.finished_at && moment(run.finished_at)],
      ["Replays", run.replay || null],
      ["Instance", run.instance],
      ["Key", run.key && html("code", null, run.key)],
    ])),
    hasDiff(run.item) && card("What changed", diffBlock(run.item.diff)),
    html("div", { class: "halves" },
      card("Steps", stepList(run.steps)), card("Item", jsonBlock(run.item, "Item")))];
}
