// Who changed what, and the tokens that were refused.

import { get } from "./client.js";
import { html } from "./dom.js";
import { field } from "./forms.js";
import { registerPage } from "./pages.js";
import {
  NOTHING, PAGE_SIZE, card, counted, heading, link, moment, pager, place, refine, table,
} from "./parts.js";
import { allows, seesAll } from "./session.js";

function outcome({ status }) {
  const [tone, word] = status === null ? ["busy", "no answer yet"]
    : status < 400 ? ["good", "done"] : ["bad", `HTTP ${status}`];
  return html("span", { class: `badge ${tone}` }, word);
}

function deed({ action, workflow, run, route, detail, dropped, at, token }) {
  return [
    html("p", null, html("strong", null, action), " ",
      run && [link(place("runs", run), `run ${run}`), workflow && " of "],
      workflow && link(place("sources", workflow), workflow)),
    html("p", { class: "note" }, detail ?? route),
    html("p", { class: "note narrow" }, moment(at), token && `, by ${token}`),
    dropped > 0 &&
      html("p", { class: "note" }, `${counted(dropped, "more refusal")} after it, not kept`),
  ];
}

function filter(label, name, parameters) {
  return field(label, html("input", {
    name, type: "search", value: parameters[name], autocomplete: "off",
    onchange: ({ target }) => refine({ [name]: target.value.trim() }),
  }));
}

async function auditView(parameters) {
  const { token, workflow, after } = parameters;
  const { entries, next } =
    await get("v1/audit", { token, workflow, after, order: "newest", limit: PAGE_SIZE });
  return ["Audit log",
    heading("Audit log"),
    html("div", { class: "line" },
      filter("Name of a token", "token", parameters), filter("Workflow", "workflow", parameters)),
    card(null, table([
      ["When", (entry) => moment(entry.at), "wide"],
      ["What", deed, "main"],
      ["Who", (entry) => [
        entry.token ?? NOTHING, html("p", { class: "note" }, entry.address),
      ], "wide"],
      ["Outcome", outcome],
    ], entries, next ? "Nothing fits so far. The next page looks further back." : "Nothing fits.")),
    pager("audit", parameters, next)];
}

registerPage("audit", {
  list: auditView, tab: { label: "Audit", order: 80, when: () => allows("admin") && seesAll() },
});
