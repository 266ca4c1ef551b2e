// What can be done to one source, and to all that fit a filter.

import { actOnEach, actionButton, tell } from "./actions.js";
import { get, send } from "./client.js";
import { html } from "./dom.js";
import { field, textInput, wholeUrl } from "./forms.js";
import { actions, card, counted, number, place, sentence } from "./parts.js";

/** @typedef {import("./dom.js").Content} Content */

const PUSHED_TRIGGERS = ["webhook", "stream"];
const PATIENCE_MS = 5000;
const PROGRESS_EVERY = 20;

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
    isPolled(source) && actionButton("Poll", {
      subject: name,
      run: async () => pollOutcome(await send("POST", `${sourcePath(name)}/poll`, { slow: true })),
    }),
    actionButton(label, { subject: name, key: "pause", run: () => steer(name, verb) }),
  ];
}

/**
 * A source's last error, less the URL and host that make it differ from its neighbours'.
 * @type {(source: {last_error: ?string, url: ?string}) => string}
 */
export function causeOf({ last_error: error, url }) {
  const host = url?.match(/\/\/([^/:]+)/)?.[1];
  const text = (error ?? "no error is known").replace(`${url}: `, "")
    .replace(/https?:\/\/\S*[^\s:,)]/g, "…").replace(/\d+ ms\b/g, "… ms");
  return host?.includes(".") ? text.replaceAll(host, "…").replace(/…:\d+/g, "…") : text;
}

/**
 * @param {Record<string, string>} filters As /v1/workflows takes them.
 * @param {(sources: any[]) => void} take Is given them page by page.
 * @returns {Promise<void>}
 */
export async function eachPageOfSources(filters, take) {
  let after;
  do {
    const page = await get("v1/workflows", { ...filters, after, limit: 1000 });
    take(page.workflows);
    after = page.next;
  } while (after);
}

// A whole group takes one request, and the coordinator carries that through.
async function planForGroup(verb, workflow) {
  const { sources } = await get(sourcePath(workflow));
  async function run() {
    const answer = send("POST", `${sourcePath(workflow)}/${verb}`, { slow: true });
    if (verb !== "poll") {
      return `${counted((await answer).workflows, "source")} ${BULK_COMMANDS[verb].done}.`;
    }
    const outcome = answer.then(pollOutcome);
    const early = await Promise.race([outcome, new Promise((end) => setTimeout(end, PATIENCE_MS))]);
    if (early) return early;
    outcome.then(tell, ({ status, message }) =>
      [0, 504].includes(status) || tell({ text: sentence(message), failed: true }));
    return "The polls go on, also if you leave the page.";
  }
  return { count: sources?.total ?? 1, run };
}

async function actOnOne(verb, name) {
  if (verb !== "remove") {
    return send("POST", `${sourcePath(name)}/${verb}`, { slow: verb === "poll" });
  }
  return send("DELETE", sourcePath(name)).catch((error) => {
    if (error.status === 409) error.message = "they are in the config file";
    throw error;
  });
}

// The names are fixed before the question, so that it acts on no more than it asked about.
async function planForEach(verb, { cause, ...filters }) {
  const names = [];
  await eachPageOfSources(filters, (sources) => names.push(...sources
    .filter((one) => (!cause || causeOf(one) === cause) && (verb !== "poll" || isPolled(one)))
    .map(({ name }) => name)));
  const { done } = BULK_COMMANDS[verb];
  let count = 0;
  const act = (name) => {
    if (++count % PROGRESS_EVERY === 0) tell(`${number(count)} of ${number(names.length)}…`);
    return actOnOne(verb, name);
  };
  return {
    count: names.length,
    run: () => actOnEach(names, act, "source", done),
    note: " They are taken one by one, so keep this tab open.",
  };
}

/**
 * A button for all the sources that fit. It asks first, with their number at that moment.
 * @param {"poll" | "pause" | "resume" | "remove"} verb
 * @param {Record<string, string>} filters As /v1/workflows takes them, and `cause`.
 * @param {string} scope Says which they are: "of news".
 * @returns {HTMLElement}
 */
export function bulkButton(verb, filters, scope) {
  const { label, detail, role } = BULK_COMMANDS[verb];
  const isWholeGroup = verb !== "remove" && Object.keys(filters).join() === "workflow";
  let plan;
  return actionButton(`${label} all`, {
    role,
    subject: `sources ${scope}`,
    async ask() {
      plan = await (isWholeGroup ? planForGroup(verb, filters.workflow)
        : planForEach(verb, filters));
      return plan.count === 0 ? `There is no source to ${verb}.` : {
        text: `${label} ${counted(plan.count, "source")} ${scope}?`, detail: [detail, plan.note],
      };
    },
    run: () => plan.run(),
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
