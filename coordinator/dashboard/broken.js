// Broken sources by their cause, with actions on all that share one.

import { actionButton } from "./actions.js";
import { html } from "./dom.js";
import { registerPage } from "./pages.js";
import { actions, badge, card, counted, heading, link, place, withCode } from "./parts.js";
import { BULK_VERBS, bulkButton, causeOf, eachPageOfSources } from "./source_actions.js";
import { BROKEN_STATES } from "./sources.js";

const MAX_CAUSES = 50;
const MAX_EXAMPLES = 5;
// Reading more than these every few seconds would keep the coordinator busy.
const MAX_REFRESHED = 2000;

function causeCard({ state, cause, count, names, hint }, workflow) {
  const filters = { workflow, state, cause };
  const scope = `${workflow ? `of ${workflow} ` : ""}that are ${state} with the cause “${cause}”`;
  return html("section", { class: "card cause", key: `${state} ${cause}` },
    html("div", { class: "selection" },
      html("div", { class: "step-line" }, badge(state), html("h2", null, cause),
        html("strong", null, counted(count, "source"))),
      actions(BULK_VERBS[state].map((verb) => bulkButton(verb, filters, scope)))),
    html("p", { class: "group-links" }, names.map((name) => link(place("sources", name), name)),
      count > names.length && "…"),
    hint && html("p", { class: "note" }, withCode(hint)));
}

function tally(causes, source) {
  const { state, name, hint } = source;
  const cause = causeOf(source);
  const key = `${state} ${cause}`;
  if (!causes.has(key)) causes.set(key, { state, cause, hint, count: 0, names: [] });
  if (causes.get(key).count++ < MAX_EXAMPLES) causes.get(key).names.push(name);
}

async function brokenView({ workflow }, subject, visit) {
  const title = workflow ? `Broken sources of ${workflow}` : "Broken sources";
  const causes = new Map();
  let total = 0;
  const drawing = (beside) => [title,
    heading(title, beside),
    total === 0 && card(null, html("p", { class: "empty" }, "No source is broken.")),
    [...causes.values()].sort((a, b) => b.count - a.count).slice(0, MAX_CAUSES)
      .map((cause) => causeCard(cause, workflow)),
    causes.size > MAX_CAUSES && html("p", { class: "note" },
      `${counted(causes.size - MAX_CAUSES, "rarer cause")} left out.`)];
  for (const state of BROKEN_STATES) {
    await eachPageOfSources({ workflow, state }, (sources) => {
      sources.forEach((source) => tally(causes, source));
      total += sources.length;
      if (total > 0 && (!visit.hasArrived || visit.resting)) {
        visit.show(drawing(html("span", { class: "badge busy" }, "still counting")));
      }
    });
  }
  visit.resting = total > MAX_REFRESHED;
  return drawing(visit.resting &&
    actions(actionButton("Count again", { role: "read", run: async () => null })));
}

registerPage("broken", { list: brokenView, under: "sources" });
