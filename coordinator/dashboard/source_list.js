// The list of sources, with its filters and the actions on all that fit them.

import { get } from "./client.js";
import { html } from "./dom.js";
import { buttonLink } from "./forms.js";
import { registerPage } from "./pages.js";
import { PAGE_SIZE, actions, card, heading, link, pager, place, toolbar } from "./parts.js";
import { allows } from "./session.js";
import { BULK_VERBS, bulkButton, loadGroups } from "./source_actions.js";
import { sourceView } from "./source_page.js";
import { SOURCE_STATES, loadSources, sourceTable } from "./sources.js";

const MAX_GROUP_LINKS = 30;

const FILTER_WORDS = {
  workflow: (name) => `of ${name}`,
  state: (state) => `that are ${state}`,
  cause: (cause) => `with the cause “${cause}”`,
  q: (text) => `matching “${text}”`,
};

function groupLinks(groups) {
  return groups.length > 0 && html("p", { class: "group-links" },
    html("span", { class: "note" }, "Groups"),
    groups.slice(0, MAX_GROUP_LINKS).map(({ name }) => link(place("sources", name), name)),
    groups.length > MAX_GROUP_LINKS &&
      html("span", { class: "note" }, `and ${groups.length - MAX_GROUP_LINKS} more`));
}

function selection(filters, isEmpty) {
  const scope = Object.entries(filters).map(([name, value]) => FILTER_WORDS[name](value)).join(" ");
  const verbs = BULK_VERBS[filters.state] ?? BULK_VERBS.any;
  return html("div", { class: "selection" },
    html("p", null, `Sources ${scope} `, link(place("sources"), "Show all")),
    !isEmpty && actions(verbs.map((verb) => bulkButton(verb, filters, scope))));
}

async function sourcesView(parameters, subject, visit) {
  const filters = Object.fromEntries(Object.keys(FILTER_WORDS).filter((name) => parameters[name])
    .map((name) => [name, parameters[name]]));
  const isFiltered = Object.keys(filters).length > 0;
  const isNarrowed = Object.keys(filters).some((name) => name !== "state");
  const [{ workflows }, { sources, next }, groups] = await Promise.all([
    get("v1/stats"),
    loadSources(filters.state ? [filters.state] : SOURCE_STATES,
      { ...filters, after: parameters.after }, PAGE_SIZE),
    isFiltered ? [] : loadGroups(visit),
  ]);
  const counts = SOURCE_STATES.map((state) => [state, isNarrowed ? undefined : workflows[state]]);
  return ["Sources",
    heading("Sources", actions(
      workflows.failing + workflows.disabled > 0 && buttonLink(place("broken"), "Broken, by cause"),
      allows("edit") && buttonLink(place("edit"), "New workflow"),
      allows("edit") && buttonLink(place("add"), "Add a source"))),
    toolbar("sources", parameters, counts, "Search names, URLs and titles"),
    isFiltered ? selection(filters, sources.length === 0) : groupLinks(groups),
    card(null, sourceTable(sources, isFiltered ? undefined : "There is no source yet.")),
    pager("sources", parameters, next)];
}

registerPage("sources", {
  list: sourcesView, one: sourceView, tab: { label: "Sources", order: 20 },
});
