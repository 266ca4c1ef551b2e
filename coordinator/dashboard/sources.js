// The list of sources, broken ones first, and the page of one.

import { actionButton } from "./actions.js";
import { get, send } from "./client.js";
import { html } from "./dom.js";
import { registerPage } from "./pages.js";
import {
  PAGE_SIZE, actions, badge, card, counted, duration, errorNotice, facts, heading, link, moment,
  number, pager, place, table, toolbar,
} from "./parts.js";
import { runTable } from "./runs.js";

export const BROKEN_STATES = ["disabled", "failing"];
const SOURCE_STATES = [...BROKEN_STATES, "paused", "healthy"];
const PUSHED_TRIGGERS = ["webhook", "stream"];
const RECENT_RUNS = 10;

// Reads one state after another. A cursor is STATE:NAME, of the last source shown.
export async function loadSources(states, { q, after }, limit) {
  const [, afterState, afterName] = after?.match(/^(\w+):(.*)$/) ?? [];
  const sources = [];
  for (const state of states.slice(Math.max(0, states.indexOf(afterState)))) {
    if (sources.length > limit) break;
    const page = await get("v1/workflows", {
      state, q, after: state === afterState && afterName, limit: limit + 1 - sources.length,
    });
    sources.push(...page.workflows);
  }
  const last = sources.length > limit && sources[limit - 1];
  return { sources: sources.slice(0, limit), next: last && `${last.state}:${last.name}` };
}

function sourcePath(name) {
  return `v1/workflows/${encodeURIComponent(name)}`;
}

async function poll(name) {
  const result = await send("POST", `${sourcePath(name)}/poll`, { slow: true });
  if (!result.ok) return { text: `The poll failed: ${result.error}`, failed: true };
  const found = ["fired", "held", "deferred"].filter((kind) => result[kind] > 0)
    .map((kind) => `${counted(result[kind], "item")} ${kind}`);
  return `Polled: ${found.join(", ") || "nothing new"}.`;
}

async function steer(name, verb) {
  const result = await send("POST", `${sourcePath(name)}/${verb}`);
  return result.state ? `${result.name} is ${result.state}.`
    : `${counted(result.workflows, "source")} changed.`;
}

function sourceActions({ name, state, trigger }) {
  const [label, verb] =
    state === "paused" || state === "disabled" ? ["Resume", "resume"] : ["Pause", "pause"];
  return actions(
    !PUSHED_TRIGGERS.includes(trigger) &&
      actionButton("Poll", { subject: name, run: () => poll(name) }),
    actionButton(label, { subject: name, key: "pause", run: () => steer(name, verb) }));
}

function sourceSummary(source) {
  const broken = BROKEN_STATES.includes(source.state) && source.last_error;
  const about = [source.title, source.url].filter(Boolean).join(" · ") || source.trigger;
  return [
    link(place("sources", source.name), source.name),
    html("p", { class: "note" }, about),
    broken && html("p", { class: "note error-text" }, broken),
  ];
}

export function sourceTable(sources) {
  return table([
    ["State", (source) => badge(source.state)],
    ["Source", sourceSummary, "main"],
    ["Last poll", (source) => moment(source.last_poll), "wide"],
    ["Next poll", (source) => moment(source.next_poll), "wide"],
    ["Actions", sourceActions, "wide buttons"],
  ], sources, "No source fits.");
}

async function sourcesView(parameters) {
  const states = parameters.state ? [parameters.state] : SOURCE_STATES;
  const [stats, { sources, next }] =
    await Promise.all([get("v1/stats"), loadSources(states, parameters, PAGE_SIZE)]);
  const counts = SOURCE_STATES.map((state) => [state, stats.workflows[state]]);
  return ["Sources",
    heading("Sources"),
    toolbar("sources", parameters, counts, "Search names, URLs and titles"),
    card(null, sourceTable(sources)),
    pager("sources", parameters, next)];
}

function pollTable(polls) {
  return table([
    ["When", (poll) => moment(poll.at)],
    ["Outcome", (poll) => [
      badge(poll.outcome), poll.error && html("p", { class: "note error-text" }, poll.error),
    ], "main"],
    ["Took", (poll) => duration(poll.duration_ms), "wide figure"],
    ["Items", (poll) => number(poll.items), "figure"],
    ["Fired", (poll) => number(poll.fired), "figure"],
  ], polls, "It has not been polled since the coordinator started.");
}

async function sourceView(parameters, name) {
  const [source, { runs, next }] = await Promise.all([
    get(sourcePath(name)),
    get("v1/runs", { workflow: name, order: "newest", limit: RECENT_RUNS }),
  ]);
  const polled = !PUSHED_TRIGGERS.includes(source.trigger);
  return [name,
    heading(name, badge(source.state), sourceActions(source)),
    errorNotice(source.last_error, source.hint, source.failures > 0 ? "bad" : "warn"),
    card(null, facts([
      ["Title", source.title],
      ["URL", source.url],
      ["Category", source.category],
      ["Trigger", source.trigger],
      ["Every", polled && duration(source.every_s * 1000)],
      ["Last poll", polled && moment(source.last_poll)],
      ["Next poll", polled && moment(source.next_poll)],
      ["Last new item", moment(source.last_item)],
      ["Failures in a row", source.failures],
      ["Worker", source.worker],
    ])),
    polled && card("Recent polls", pollTable(source.polls ?? [])),
    card("Latest runs", runTable(runs, "It has no runs.")),
    next && html("p", { class: "pager" },
      link(place("runs", null, { workflow: name }), "All its runs"))];
}

registerPage("sources", {
  list: sourcesView, one: sourceView, tab: { label: "Sources", order: 20 },
});
