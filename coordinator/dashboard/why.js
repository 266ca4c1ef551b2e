// Why an item did or did not fire.

import { actionButton } from "./actions.js";
import { send } from "./client.js";
import { html } from "./dom.js";
import { field, textInput } from "./forms.js";
import {
  actions, badge, card, errorNotice, itemTitle, link, moment, number, place, table, withCode,
} from "./parts.js";
import { sourcePath } from "./source_actions.js";

const MAX_ROWS = 50;

function verdictTable(title, rows, whenEmpty) {
  return html("div", { class: "verdicts", key: title },
    html("h3", null, title),
    table([
      ["Verdict", (row) => badge(row.verdict)],
      ["Item", ({ item, reason, run }) => [
        run ? link(place("runs", run), itemTitle(item)) : html("p", null, itemTitle(item)),
        reason && html("p", { class: "note" }, withCode(reason)),
      ], "main"],
      ["When", (row) => moment(row.at), "wide"],
    ].slice(0, rows[0]?.at ? 3 : 2), rows.slice(0, MAX_ROWS), whenEmpty),
    rows.length > MAX_ROWS && html("p", { class: "note" },
      `${number(rows.length - MAX_ROWS)} more are left out. Ask about some of the item's words.`));
}

function answer({ runs, earlier, poll }) {
  const fired = runs.map(({ id, state, item, reason, created_at: at }) =>
    ({ verdict: state, run: id, item, reason, at })).reverse();
  return [
    poll && !poll.ok && errorNotice(`The source could not be read: ${poll.error}`, poll.hint),
    poll?.ok && verdictTable("In the source when asked", poll.items, "No item fits."),
    earlier.length > 0 && verdictTable("Seen earlier, and without a run", earlier),
    verdictTable("Its runs", fired, "No run fits."),
  ];
}

/**
 * @param {string} name Of a source or a group.
 * @param {Record<string, any>} state Keeps the question and its answer.
 * @returns {HTMLElement}
 */
export function whyCard(name, state) {
  async function ask() {
    state.why = null;
    state.why = await send("POST", `${sourcePath(name)}/why`,
      { json: { text: state.text?.trim() || undefined }, slow: true });
  }
  return card("Why did an item fire, or not?",
    html("form", { class: "line" },
      field("Words of the item, or nothing for all items", textInput(state, "text")),
      actions(actionButton("Ask why", { role: "read", submit: true, run: ask }))),
    state.why && answer(state.why));
}
