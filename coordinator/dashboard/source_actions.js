// What can be done to one source, and to all that fit a filter.

import { actionButton, tell } from "./actions.js";
import { get, send } from "./client.js";
import { html } from "./dom.js";
import { field, textInput, wholeUrl } from "./forms.js";
import { actions, card, counted, number, place, sentence } from "./parts.js";

/** @typedef {import("./dom.js").Content} Content */

const PUSHED_TRIGGERS = ["webhook", "stream"];
const PATIENCE_MS = 5000;
const STILL_POLLING = "No result yet. A source's page shows how its poll ends.";

const BULK_COMMANDS = {
  poll: { label: "Poll", done: "polled", detail: "Each host's limits apply." },
  pause: { label: "Pause", done: "paused", detail: "They are not read until they are resumed." },
  resume: {
    label: "Resume", done: "resumed",
    detail: "This also revives disabled ones, and acknowledges missed items and gaps.",
  },
  remove: {
    label: "Remove", done: "removed", role: "edit",
    detail: "Their unfinished runs are held. Sources of the config file stay.",
  },
};

/** What is worth doing to all the sources in a state. */
export const BULK_VERBS = {
  any: ["poll", "pause", "resume", "remove"],
  healthy: ["poll", "pause", "remove"],
  failing: ["poll", "pause", "remove"],
  disabled: ["resume", "pause", "remove"],
  paused: ["resume", "remove"],
};

/** @type {(name: string) => string} */
export function sourcePath(name) {
  return `v1/workflows/${encodeURIComponent(name)}`;
}

/** @type {(source: {trigger: string}) => boolean} */
export function isPolled({ trigger }) {
  return !PUSHED_TRIGGERS.includes(trigger);
}

/**
 * The workflows that have `sources:`. They seldom change, so a visit asks once.
 * @param {import("./pages.js").Visit} visit
 * @returns {Promise<{name: string, stored: boolean}[]>}
 */
export async function loadGroups({ state }) {
  if (state.groups) return state.groups;
  const groups = [];
  let after;
  do {
    const page = await get("v1/groups", { after, limit: 1000 });
    groups.push(...page.groups);
    after = page.next;
  } while (after);
  state.groups = groups;
  return groups;
}

function pollOutcome(result) {
  const found = ["fired", "held", "deferred"].filter((kind) => result[kind] > 0)
    .map((kind) => `${counted(result[kind], "item")} ${kind}`).join(", ") || "nothing new";
  const { workflows, failed, error, hint } = result;
  if (workflows > 1) {
    const failures = failed > 0 ? ` ${number(failed)} failed, the first with: ${error}` : "";
    return { text: `Polled ${counted(workflows, "source")}: ${found}.${failures}`, failed };
  }
  if (result.ok) return `Polled: ${found}.`;
  return { text: `The poll failed: ${error}`, hint, failed: true };
}

async function poll(path, query) {
  try {
    return pollOutcome(await send("POST", path, { query, slow: true }));
  } catch (error) {
    if (!error.isTimeout) throw error;
    return STILL_POLLING;
  }
}

async function steer(name, verb) {
  const result = await send("POST", `${sourcePath(name)}/${verb}`);
  return `${result.name} is ${result.state}.`;
}

/** @type {(source: {name: string, state: string, trigger: string}) => Content} */
export function sourceButtons(source) {
  const { name, state } = source;
  const [label, verb] =
    state === "paused" || state === "disabled" ? ["Resume", "resume"] : ["Pause", "pause"];
  return [
    isPolled(source) &&
      actionButton("Poll", { subject: name, run: () => poll(`${sourcePath(name)}/poll`) }),
    actionButton(label, { subject: name, key: "pause", run: () => steer(name, verb) }),
  ];
}

// Polls may take long, and the coordinator carries them through.
async function pollAll(query) {
  const outcome = poll("v1/bulk/poll", query);
  const early = await Promise.race([outcome, new Promise((end) => setTimeout(end, PATIENCE_MS))]);
  if (early) return early;
  outcome.then((late) => late === STILL_POLLING || tell(late),
    ({ message }) => tell({ text: sentence(message), failed: true }));
  return STILL_POLLING;
}

function bulkOutcome(verb, { workflows, kept }) {
  return {
    text: `${counted(workflows, "source")} ${BULK_COMMANDS[verb].done}.`,
    skipped: kept > 0 ? [{ count: kept, reason: "they are in the config file" }] : [],
  };
}

/**
 * A button for all the sources that fit. It asks first, with their number at that moment.
 * @param {"poll" | "pause" | "resume" | "remove"} verb
 * @param {Record<string, string>} query Filters of /v1/workflows.
 * @param {string} scope Says which they are: "of news".
 * @returns {HTMLElement}
 */
export function bulkButton(verb, query, scope) {
  const { label, detail, role } = BULK_COMMANDS[verb];
  const path = `v1/bulk/${verb}`;
  const count = () => send("POST", path, { query: { ...query, dry_run: true } });
  let asked;
  return actionButton(`${label} all`, {
    role,
    subject: `sources ${scope}`,
    async ask() {
      asked = await count();
      if (asked.workflows > 0) {
        return { text: `${label} ${counted(asked.workflows, "source")} ${scope}?`, detail };
      }
      return asked.kept > 0 ? "They are all in the config file, so remove them there."
        : `There is no source to ${verb}.`;
    },
    async run() {
      if (verb === "poll") return pollAll(query);
      // An outage while the question was open could make every source fit.
      if (verb === "remove" && (await count()).workflows > asked.workflows) {
        return { text: "More sources fit now, so none is removed.", failed: true };
      }
      return bulkOutcome(verb, await send("POST", path, { query, slow: true }));
    },
  });
}

/**
 * @param {string} name Of a stored workflow or source.
 * @param {string} what For the question: "news and its 4 sources".
 * @param {?string} [group] The page to go to afterwards, in place of the list.
 * @returns {HTMLElement}
 */
export function removeButton(name, what, group) {
  const purge = html("input", { type: "checkbox", name: "purge" });
  return actionButton("Remove", {
    role: "edit",
    subject: name,
    ask() {
      purge.checked = false;
      return { text: `Remove ${what}?`, detail: [
        html("p", null, "Unfinished runs are held. What it has seen is kept for a while, in case " +
          "it returns."),
        html("label", { class: "choice" }, purge, "Erase its runs and memory too, for good"),
      ] };
    },
    async run() {
      const { hash } = location;
      await send("DELETE", sourcePath(name), { query: { purge: purge.checked }, slow: true });
      if (location.hash === hash) location.replace(place("sources", group));
      return `${name} is removed.`;
    },
  });
}

/**
 * @param {any} source One that is stored.
 * @param {Record<string, any>} values Keeps what is typed.
 * @returns {HTMLElement}
 */
export function moveCard({ name, moved_to: target, added, group }, values) {
  // A target with a hidden part is no address.
  if (target && !target.includes("***")) values.url ??= target;
  async function move() {
    const { hash } = location;
    await send("POST", `${sourcePath(name)}/move`, { json: { url: wholeUrl(values.url) } });
    values.url = "";
    // A source in a definition's list is named after its URL.
    if (group && !added && location.hash === hash) location.replace(place("sources", group));
    return `${name} is moved.`;
  }
  return card("Move",
    html("p", { class: "note" }, "It keeps what it has seen, so no item fires again.",
      target && " A redirect's query is never shown, so add it here if there is one."),
    html("form", { class: "line" },
      field("New address", textInput(values, "url", { required: true, inputmode: "url" })),
      actions(actionButton("Move", { role: "edit", submit: true, run: move }))));
}
