// What the views share: words for numbers and times, and small pieces of page.

import { changedLine, hasDiff } from "./diff.js";
import { html } from "./dom.js";
import { currentPlace, redraw } from "./pages.js";

/** @typedef {import("./dom.js").Content} Content */

export const PAGE_SIZE = 50;
export const NOTHING = "–";
const TITLE_FIELDS = ["title", "name", "subject", "text", "message", "key", "link"];
const TITLE_LENGTH = 200;
const TYPING_PAUSE_MS = 250;

const TONES = {
  healthy: "good", succeeded: "good", read: "good", unchanged: "good", not_modified: "good",
  failing: "bad", disabled: "bad", failed: "bad",
  down: "bad", resting: "warn", held: "warn", paused: "warn", draining: "warn",
  running: "busy", waiting: "busy",
};

/** @type {(value: number) => string} */
export function number(value) {
  return value.toLocaleString("en-US");
}

/** @type {(count: number, noun: string) => string} */
export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @type {(word: string) => string} */
export function capitalised(word) {
  return word.charAt(0).toUpperCase() + word.slice(1);
}

/** @type {(text: string) => string} */
export function sentence(text) {
  return /[.?!]$/.test(text) ? text : `${text}.`;
}

function rounded(amount, unit) {
  return `${Number(amount.toFixed(amount < 10 ? 1 : 0))}\u00a0${unit}`;
}

/** @type {(ms: number) => string} */
export function duration(ms) {
  const units = [["d", 86_400_000], ["h", 3_600_000], ["min", 60_000], ["s", 1000]];
  const [name, size] = units.find(([, unitMs]) => ms >= unitMs) ?? ["ms", 1];
  return rounded(ms / size, name);
}

/** @type {(bytes: number) => string} */
export function byteSize(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  return rounded(bytes / 1024 ** power, ["B", "KiB", "MiB", "GiB", "TiB"][power]);
}

/**
 * A time in the reader's zone. Anything else, such as a duration, stays as it is.
 * @type {(text: string) => string}
 */
export function fullTime(text) {
  return Number.isNaN(Date.parse(text)) ? text : new Date(text).toLocaleString();
}

/** @type {(text: ?string) => Content} */
export function moment(text) {
  if (!text) return NOTHING;
  const ms = Math.round((Date.parse(text) - Date.now()) / 1000) * 1000;
  const words = ms === 0 ? "now" : ms > 0 ? `in ${duration(ms)}` : `${duration(-ms)} ago`;
  return html("time", { datetime: text, title: fullTime(text) }, words);
}

/** @type {(parameters: Record<string, unknown>) => string} */
export function queryText(parameters) {
  const text = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  return `${text}` ? `?${text}` : "";
}

/** @type {(section: string, subject?: ?string, parameters?: Record<string, unknown>) => string} */
export function place(section, subject, parameters = {}) {
  return `#/${section}${subject ? `/${encodeURIComponent(subject)}` : ""}${queryText(parameters)}`;
}

/** @type {(href: string, ...children: Content[]) => HTMLElement} */
export function link(href, ...children) {
  return html("a", { href }, children);
}

/** @type {(state: string) => HTMLElement} */
export function badge(state) {
  return html("span", { class: `badge ${TONES[state] ?? ""}` }, state.replace("_", " "));
}

/** @type {(title: Content, ...beside: Content[]) => HTMLElement} */
export function heading(title, ...beside) {
  return html("div", { class: "heading" }, html("h1", null, title), beside);
}

/** @type {(...buttons: Content[]) => HTMLElement} */
export function actions(...buttons) {
  return html("div", { class: "actions" }, buttons);
}

/** @type {(title: ?string, ...children: Content[]) => HTMLElement} */
export function card(title, ...children) {
  return html("section", { class: "card", key: title }, title && html("h2", null, title), children);
}

/**
 * Hints put commands and options between backticks.
 * @type {(text: string) => Content}
 */
export function withCode(text) {
  return text.split("`").map((part, index) => (index % 2 ? html("code", null, part) : part));
}

/** @type {(message: ?string, hint?: ?string, tone?: string) => Content} */
export function errorNotice(message, hint, tone = "bad") {
  return message && html("div", { class: `notice ${tone}` },
    html("p", null, message), hint && html("p", { class: "hint" }, withCode(hint)));
}

/**
 * A few words to know an item by. They are never blank, as they may be all there is of a link.
 * @type {(item: any) => string}
 */
export function itemTitle(item) {
  const shortened = (text) => (typeof text === "string" ? text.trim().slice(0, TITLE_LENGTH) : "");
  const title = [...TITLE_FIELDS.map((name) => item?.[name]),
    hasDiff(item) && changedLine(item.diff)].map(shortened)
    .find((text) => /[^\s\p{Cc}\p{Default_Ignorable_Code_Point}\u2800]/u.test(text));
  if (title) return title;
  if (Array.isArray(item?.items)) return counted(item.items.length, "item");
  return shortened(JSON.stringify(item ?? null));
}

/** @type {(value: unknown, label: string) => HTMLElement} */
export function jsonBlock(value, label) {
  return html("pre", { tabindex: 0, role: "group", "aria-label": label },
    JSON.stringify(value ?? null, null, 2));
}

/** @type {(pairs: [string, Content][]) => HTMLElement} */
export function facts(pairs) {
  return html("dl", { class: "facts" }, pairs.filter(([, value]) => value || value === 0).map(
    ([name, value]) => html("div", null, html("dt", null, name), html("dd", null, value))));
}

/**
 * @template Row
 * @param {[string, (row: Row) => Content, string?][]} columns Each has a title, a cell and
 *   classes. Those of the class "wide" are left out on a phone.
 * @param {Row[]} rows
 * @param {Content} whenEmpty
 * @param {(row: Row) => unknown} [keyOf] What makes a row the same one in the next drawing.
 * @returns {HTMLElement}
 */
export function table(columns, rows, whenEmpty, keyOf = (row) => row.id ?? row.name) {
  if (rows.length === 0) return html("p", { class: "empty" }, whenEmpty);
  const head = columns.map(([title, , kind]) => html("th", { scope: "col", class: kind }, title));
  const cells = (row) => columns.map(([, cell, kind]) => html("td", { class: kind }, cell(row)));
  return html("table", null,
    html("thead", null, html("tr", null, head)),
    html("tbody", null, rows.map((row) => html("tr", { key: keyOf(row) }, cells(row)))));
}

/**
 * Changes parameters of the address, from the first page, and adds nothing to the history.
 * @param {Record<string, unknown>} changes
 */
export function refine(changes) {
  const { section, subject, parameters } = currentPlace();
  const address = place(section, subject, { ...parameters, ...changes, after: null });
  history.replaceState(history.state, "", address);
  redraw();
}

let typingTimer;

function searchSoon({ target }) {
  const { hash } = location;
  clearTimeout(typingTimer);
  typingTimer = setTimeout(() => hash === location.hash && refine({ q: target.value.trim() }),
    TYPING_PAUSE_MS);
}

/**
 * A search field, and a filter for each state.
 * @param {string} section
 * @param {Record<string, string>} parameters
 * @param {[string, number][]} counts
 * @param {string} searchLabel
 * @param {...Content} filters More of them, for beside the field.
 * @returns {HTMLElement}
 */
export function toolbar(section, parameters, counts, searchLabel, ...filters) {
  const chip = (state, label, count) => html("a", {
    href: place(section, null, { ...parameters, state, after: null }),
    "aria-current": (parameters.state ?? null) === state && "true",
  }, label, count !== undefined && html("span", { class: "count" }, number(count)));
  // The counts are of everything, so they would mislead beside a narrower list.
  const narrowed = parameters.q || parameters.workflow || parameters.since || parameters.until;
  return html("div", { class: "toolbar" },
    html("input", {
      id: "search", type: "search", value: parameters.q, placeholder: searchLabel,
      "aria-label": searchLabel, "aria-keyshortcuts": "/", autocomplete: "off", spellcheck: "false",
      oninput: searchSoon,
    }),
    filters,
    html("nav", { class: "chips", "aria-label": "Filter by state" },
      chip(null, "All"),
      counts.map(([state, count]) =>
        chip(state, capitalised(state), narrowed ? undefined : count))));
}

/** @type {(section: string, parameters: Record<string, string>, next: ?string) => Content} */
export function pager(section, parameters, next) {
  const page = (after, label) => link(place(section, null, { ...parameters, after }), label);
  return (parameters.after || next) && html("nav", { class: "pager", "aria-label": "Pages" },
    parameters.after ? page(null, "← First page") : html("span"),
    next && page(next, "Next page →"));
}
