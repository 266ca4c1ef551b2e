// Buttons that change something: one press is one action, and its result is told.

import { html, patch } from "./dom.js";
import { redraw } from "./pages.js";
import { number, sentence, withCode } from "./parts.js";
import { allows } from "./session.js";

/**
 * @typedef {object} Question
 * @property {string} text With the count and the scope: "Cancel 4 held runs of news?"
 * @property {import("./dom.js").Content} [detail] What follows from it.
 *
 * @typedef {object} Outcome
 * @property {string} text
 * @property {boolean} [failed]
 * @property {?string} [hint]
 * @property {{reason: string, count: number}[]} [skipped]
 *
 * @typedef {object} Action
 * @property {() => Promise<string | Outcome | void>} run Does it. What it throws is shown.
 * @property {() => Question | string | null | Promise<Question | string | null>} [ask] A question
 *   to put first. A string is told in its place, and nothing is done. Null asks nothing.
 * @property {string} [subject] What it acts on, which a screen reader says after the label.
 * @property {string} [key] The same for buttons that replace each other, as Pause and Resume do.
 * @property {import("./session.js").Role} [role] The least that may do it: "operate" by default.
 * @property {boolean} [primary]
 * @property {boolean} [submit] Enter in a field of its form presses it, if the form is valid.
 */

const TOAST_MS = 6000;

const toastElement = document.getElementById("toast");
const questionDialog = document.getElementById("question");
const inFlight = new Set();
let toastTimer;

/**
 * Good news goes away by itself. A failure, or a list of what was skipped, waits to be read.
 * @param {string | Outcome} outcome
 */
export function tell(outcome) {
  const { text, failed, hint, skipped = [] } =
    typeof outcome === "string" ? { text: outcome } : outcome;
  const stays = failed || skipped.length > 0;
  const dismiss = () => toastElement.replaceChildren();
  toastElement.className = failed ? "bad" : stays ? "warn" : "";
  patch(toastElement,
    html("div", null,
      html("p", null, text),
      hint && html("p", null, withCode(hint)),
      skipped.map(({ reason, count }) =>
        html("p", null, `${number(count)} skipped: `, withCode(sentence(reason))))),
    stays && html("button", { type: "button", onclick: dismiss }, "Dismiss"));
  clearTimeout(toastTimer);
  if (!stays) toastTimer = setTimeout(dismiss, TOAST_MS);
}

function confirmed(label, { text, detail }) {
  if (questionDialog.open) return false;
  const answer = (value) => () => questionDialog.close(value);
  questionDialog.replaceChildren(
    html("h2", { id: "question-title" }, text),
    html("div", { class: "hint" }, detail),
    html("div", { class: "actions" },
      html("button", { type: "button", autofocus: true, onclick: answer("") }, "Go back"),
      html("button", { type: "button", class: "primary", onclick: answer("yes") },
        `Yes, ${label[0].toLowerCase()}${label.slice(1)}`)));
  questionDialog.returnValue = "";
  questionDialog.showModal();
  return new Promise((resolve) => {
    questionDialog.onclose = () => resolve(questionDialog.returnValue === "yes");
  });
}

/**
 * Marks the buttons whose action is under way. main.js calls it after each drawing.
 */
export function markBusy() {
  for (const button of document.querySelectorAll("[data-action]")) {
    button.ariaDisabled = inFlight.has(button.dataset.action) ? "true" : null;
  }
}

async function carryOut(flight, label, { ask, run }) {
  if (inFlight.has(flight)) return;
  inFlight.add(flight);
  markBusy();
  let outcome;
  try {
    const question = await ask?.();
    if (typeof question === "string") outcome = question;
    else if (!question || await confirmed(label, question)) outcome = await run();
  } catch (error) {
    if (error.name !== "AbortError") {
      outcome = { text: sentence(error.message), hint: error.hint, failed: true };
    }
  }
  if (outcome) tell(outcome);
  // Until the page shows what was done, the button would do it again.
  await redraw();
  inFlight.delete(flight);
  markBusy();
}

/**
 * @param {string} label
 * @param {Action} action
 * @returns {HTMLElement}
 */
export function actionButton(label, action) {
  const { subject, key = label, role = "operate", primary, submit } = action;
  const flight = `${key} ${subject ?? location.hash}`;
  return html("button", {
    type: submit ? "submit" : "button",
    key: `${key} ${subject}`,
    class: primary && "primary",
    disabled: !allows(role),
    title: !allows(role) && `This needs a token with the role ${role}`,
    "data-action": flight,
    "aria-label": subject && `${label} ${subject}`,
    onclick(event) {
      event.preventDefault();
      if (!submit || event.currentTarget.form.reportValidity()) carryOut(flight, label, action);
    },
  }, label);
}

// By a double click's second click, or a held key's repeat, another button may be in its place.
function swallowRepeat(event) {
  const isRepeat = event.detail > 1 || (event.repeat && event.key === "Enter");
  if (isRepeat && event.target.closest("[data-action], dialog button")) {
    event.preventDefault();
    event.stopPropagation();
  }
}

document.addEventListener("click", swallowRepeat, { capture: true });
document.addEventListener("keydown", swallowRepeat, { capture: true });
