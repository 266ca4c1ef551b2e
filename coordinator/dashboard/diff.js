// The `diff` of a `changed` run, in colour.

import { html } from "./dom.js";

// A diff does not escape the marks that its page contains. So a mark counts only if it closes
// before the next of its kind opens, which leaves the "[-" of "[-5, 5]" as text.
const DIFF_MARK = /(\[-(?:(?!\[-).)*?-\]|\{\+(?:(?!\{\+).)*?\+\})/s;

/**
 * Whether an item is that of a `changed` run.
 * @param {*} item
 * @returns {boolean}
 */
export function hasDiff(item) {
  return typeof item?.diff === "string" && Array.isArray(item.added) && Array.isArray(item.removed);
}

/**
 * The first line that has changed, as it reads now. One that is gone reads as it did.
 * @param {string} diff
 * @returns {string}
 */
export function changedLine(diff) {
  const pieces = diff.split("\n").find((line) => DIFF_MARK.test(line))?.split(DIFF_MARK) ?? [];
  const reading = (mark) => pieces.map((piece, index) =>
    (index % 2 === 0 ? piece : piece.startsWith(mark) ? piece.slice(2, -2) : "")).join("").trim();
  return reading("{") || reading("[");
}

/**
 * Shows `was [-30-]{+365+} days` with the old words struck out and the new ones underlined.
 * @param {string} diff
 * @returns {HTMLElement}
 */
export function diffBlock(diff) {
  const pieces = diff.split(DIFF_MARK).map((piece, index) => (index % 2 === 0 ? piece
    : html(piece.startsWith("[") ? "del" : "ins", null, piece.slice(2, -2))));
  return html("div", { class: "diff", tabindex: 0, role: "group", "aria-label": "What changed" },
    pieces);
}
