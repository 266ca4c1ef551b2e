// Instances: the things that several items are about.

import { get } from "./client.js";
import { html } from "./dom.js";
import { registerPage } from "./pages.js";
import {
  PAGE_SIZE, card, heading, jsonBlock, link, moment, number, pager, place, refine, table,
} from "./parts.js";

function instanceSummary({ id, name, data, previous }) {
  return [
    html("strong", null, id),
    html("p", { class: "note" }, "of ", link(place("instances", null, { name }), name)),
    html("details", null, html("summary", null, "Data"), jsonBlock(data, "Data"),
      previous && [html("p", { class: "note" }, "Before that"), jsonBlock(previous, "Before")]),
  ];
}

async function instancesView(parameters) {
  const { name, after } = parameters;
  const { instances, next } = await get("v1/instances", { name, after, limit: PAGE_SIZE });
  const label = "A workflow's whole name";
  return ["Instances",
    heading("Instances"),
    html("div", { class: "toolbar" }, html("input", {
      id: "search", type: "search", value: name, placeholder: label, "aria-label": label,
      autocomplete: "off", onchange: ({ target }) => refine({ name: target.value.trim() }),
    })),
    card(null, table([
      ["Instance", instanceSummary, "main"],
      ["Updates", (instance) => number(instance.updates), "figure"],
      ["Unfinished runs", (instance) => number(instance.unfinished_runs), "wide figure"],
      ["Created", (instance) => moment(instance.created_at), "wide"],
      ["Updated", (instance) => moment(instance.updated_at)],
    ], instances, name ? `${name} has no instances.`
      : "There are none. A trigger with a correlationExpression makes them.",
    (instance) => `${instance.name} ${instance.id}`)),
    pager("instances", parameters, next)];
}

registerPage("instances", { list: instancesView, tab: { label: "Instances", order: 60 } });
