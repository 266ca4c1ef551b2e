// Sources as a table, broken ones first.

import { get } from "./client.js";
import { html } from "./dom.js";
import { actions, badge, link, moment, place, table, withCode } from "./parts.js";
import { sourceButtons } from "./source_actions.js";

export const BROKEN_STATES = ["disabled", "failing"];
export const SOURCE_STATES = [...BROKEN_STATES, "paused", "healthy"];

async function readByState(states, { after, ...filters }, limit) {
  const [, afterState, afterName] = after?.match(/^(\w+):(.*)$/) ?? [];
  const sources = [];
  for (const state of states.slice(Math.max(0, states.indexOf(afterState)))) {
    if (sources.length > limit) break;
    const page = await get("v1/workflows", {
      ...filters, state, after: state === afterState && afterName,
      limit: limit + 1 - sources.length,
    });
    sources.push(...page.workflows);
  }
  const last = sources.length > limit && sources[limit - 1];
  return { sources: sources.slice(0, limit), next: last && `${last.state}:${last.name}` };
}

/**
 * Reads one state after another. A cursor is STATE:NAME, of the last source shown.
 * @param {string[]} states
 * @param {Record<string, string>} parameters `after`, and filters of /v1/workflows.
 * @param {number} limit
 * @returns {Promise<{sources: any[], next: string | false}>}
 */
export async function loadSources(states, parameters, limit) {
  const page = await readByState(states, parameters, limit);
  // One that changes its state between two requests may be in neither, and so lose the focus.
  const focused = document.activeElement.closest("tr:has(a[href^='#/sources/'])")?.dataset.key;
  const isLost = focused && !page.sources.some(({ name }) => name === focused);
  return isLost ? readByState(states, parameters, limit) : page;
}

function sourceSummary(source) {
  const broken = BROKEN_STATES.includes(source.state) && source.last_error;
  const about = [source.title, source.url].filter(Boolean).join(" · ") || source.trigger;
  const warning = source.warnings.at(-1) ?? (source.moved_to && `moved to ${source.moved_to}`);
  return [
    link(place("sources", source.name), source.name),
    html("p", { class: "note" }, about),
    broken && html("p", { class: "note error-text" }, broken.replace(`${source.url}: `, "")),
    warning && html("p", { class: "note warning-text" }, withCode(warning)),
  ];
}

/** @type {(sources: any[], whenEmpty?: string) => HTMLElement} */
export function sourceTable(sources, whenEmpty = "No source fits.") {
  return table([
    ["State", (source) => badge(source.state)],
    ["Source", sourceSummary, "main"],
    ["Last poll", (source) => moment(source.last_poll), "wide"],
    ["Next poll", (source) => moment(source.next_poll), "wide"],
    ["Actions", (source) => actions(sourceButtons(source)), "wide buttons"],
  ], sources, whenEmpty);
}
