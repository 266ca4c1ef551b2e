// Broken sources by their cause, with actions on all that share one.

import { get } from "./client.js";
import { html } from "./dom.js";
import { registerPage } from "./pages.js";
import { actions, badge, card, counted, heading, link, place, withCode } from "./parts.js";
import { BULK_VERBS, bulkButton } from "./source_actions.js";
import { BROKEN_STATES } from "./sources.js";

function causeCard({ state, cause, count, example }, workflow) {
  const filters = { workflow, state, cause };
  const scope = `${workflow ? `of ${workflow} ` : ""}that are ${state} with the cause “${cause}”`;
  return html("section", { class: "card cause", key: `${state} ${cause}` },
    html("div", { class: "selection" },
      html("div", { class: "step-line" }, badge(state), html("h2", null, cause),
        link(place("sources", null, filters), counted(count, "source"))),
      actions(BULK_VERBS[state].map((verb) => bulkButton(verb, filters, scope)))),
    html("p", { class: "note" }, count > 1 && "Such as ",
      link(place("sources", example.name), example.name), `: ${example.error}`),
    example.hint && html("p", { class: "note" }, withCode(example.hint)));
}

async function brokenView({ workflow }) {
  const answers =
    await Promise.all(BROKEN_STATES.map((state) => get("v1/causes", { workflow, state })));
  const causes = BROKEN_STATES
    .flatMap((state, index) => answers[index].causes.map((cause) => ({ ...cause, state })))
    .sort((a, b) => b.count - a.count);
  const title = workflow ? `Broken sources of ${workflow}` : "Broken sources";
  return [title,
    heading(title),
    causes.length === 0 && card(null, html("p", { class: "empty" }, "No source is broken.")),
    causes.map((cause) => causeCard(cause, workflow)),
    BROKEN_STATES.map((state, index) => answers[index].other > 0 && html("p", null,
      link(place("sources", null, { workflow, state }),
        `${counted(answers[index].other, `more ${state} source`)}, with rarer causes`)))];
}

registerPage("broken", { list: brokenView, under: "sources" });
