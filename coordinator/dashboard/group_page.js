// The page of a group: a workflow that has `sources:`.

import { get } from "./client.js";
import { html } from "./dom.js";
import { buttonLink } from "./forms.js";
import { exportButton } from "./opml.js";
import { actions, capitalised, card, counted, heading, link, number, place } from "./parts.js";
import { runTable } from "./runs.js";
import { allows } from "./session.js";
import { bulkButton, isPolled, removeButton } from "./source_actions.js";
import { SOURCE_STATES, loadSources, sourceTable } from "./sources.js";
import { whyCard } from "./why.js";

const ROWS = 10;

function stateLinks(workflow, counts) {
  const chip = (href, label, count) =>
    link(href, label, count && html("span", { class: "count" }, number(count)));
  return html("nav", { class: "chips", "aria-label": "Its sources by state" },
    chip(place("sources", null, { workflow }), "All", counts.total),
    SOURCE_STATES.filter((state) => counts[state] > 0).map((state) =>
      chip(place("sources", null, { workflow, state }), capitalised(state), counts[state])),
    counts.failing + counts.disabled > 0 &&
      chip(place("broken", null, { workflow }), "Broken, by cause"));
}

/**
 * @param {any} group As the API describes it.
 * @param {import("./pages.js").Visit} visit
 * @returns {Promise<import("./pages.js").Drawing>}
 */
export async function groupDrawing(group, visit) {
  const { name: workflow, stored, sources: counts } = group;
  const { total } = counts;
  const top = heading(workflow,
    html("span", { class: "badge" }, `group of ${counted(total, "source")}`),
    actions(
      allows("edit") && buttonLink(place("add", null, { workflow }), "Add a source"),
      total > 0 && exportButton(workflow),
      buttonLink(place("edit", workflow), stored ? "Edit" : "Definition"),
      stored && removeButton(workflow, `${workflow} and its ${counted(total, "source")}`)));
  if (total === 0) return [workflow, top, card(null, sourceTable([], "It has no source yet."))];

  const [{ sources }, { runs, next }] = await Promise.all([
    loadSources(SOURCE_STATES.filter((state) => counts[state] > 0), { workflow }, ROWS),
    get("v1/runs", { workflow, order: "newest", limit: ROWS }),
  ]);
  const button = (verb) => bulkButton(verb, { workflow }, `of ${workflow}`);
  return [workflow, top,
    html("div", { class: "selection" }, stateLinks(workflow, counts), actions(
      isPolled(group) && button("poll"),
      counts.paused < total && button("pause"),
      counts.paused + counts.disabled > 0 && button("resume"))),
    card("Sources", sourceTable(sources)),
    total > ROWS && html("p", { class: "pager", key: "sources" },
      link(place("sources", null, { workflow }), "All its sources")),
    card("Latest runs", runTable(runs, "It has no runs.")),
    html("p", { class: "pager", key: "runs" },
      group.changed && link(place("changes", workflow), "All its changes"),
      next && link(place("runs", null, { workflow }), "All its runs")),
    whyCard(workflow, visit.state)];
}
