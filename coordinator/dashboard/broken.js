// Broken sources by their cause, with actions on all that share one.

import { get } from "./client.js";
import { html } from "./dom.js";
import { registerPage } from "./pages.js";
import { actions, badge, card, counted, heading, link, place, withCode } from "./parts.js";
import { BULK_VERBS, bulkButton } from "./source_actions.js";
import { BROKEN_STATES } from "./sources.js";

const MAX_CAUSES = 50;

function causeCard({ state, cause, count, example }, workflow) {
  const filters = { workflow, state, cause };
  const scope = `${workflow ? `of ${workflow} ` : ""}that are ${state} with the cause “${cause}”`;
  return html("section", { class: "card cause", key: `${state} ${cause}` },
    html("div", { class: "selection" },
      html("div", { class: "step-line" }, badge(state), html("h2", null, cause),
        html("strong", null, link(place("sources", null, filters), counted(count, "source")))),
      actions(BULK_VERBS[state].map((verb) => bulkButton(verb, filters, scope)))),
    html("p", { class: "note" }, count > 1 && "Such as ",
      link(place("sources", example.name), example.name), `: ${example.error}`),
    example.hint && html("p", { class: "note" }, withCode(example.hint)));
}

async function brokenView({ workflow }) {
  const answers =
    await Promise.all(BROKEN_STATES.map((state) => get("v1/causes", { workflow, state })));
  const causes = answers
    .flatMap((answer, at) => answer.causes.map((one) => ({ ...one, state: BROKEN_STATES[at] })))
    .sort((a, b) => b.count - a.count).slice(0, MAX_CAUSES);
  const leftOut = answers.reduce((all, { total }) => all + total, 0) -
    causes.reduce((all, { count }) => all + count, 0);
  const title = workflow ? `Broken sources of ${workflow}` : "Broken sources";
  return [title,
    heading(title),
    causes.length === 0 && card(null, html("p", { class: "empty" }, "No source is broken.")),
    causes.map((cause) => causeCard(cause, workflow)),
    leftOut > 0 &&
      html("p", { class: "note" }, `Left out: ${counted(leftOut, "source")} with rarer causes.`)];
}

registerPage("broken", { list: brokenView, under: "sources" });
