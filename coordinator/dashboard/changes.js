// A page's changes, as a timeline of diffs.

import { get } from "./client.js";
import { diffBlock, hasDiff } from "./diff.js";
import { html } from "./dom.js";
import { buttonLink } from "./forms.js";
import { registerPage } from "./pages.js";
import { actions, badge, card, heading, itemTitle, link, moment, place } from "./parts.js";

const CHANGES_PER_PAGE = 10;

// A digest holds the changes of its time.
function changesOf({ item, digest }) {
  return (digest && Array.isArray(item?.items) ? item.items : [item]).map((one) =>
    (hasDiff(one) ? diffBlock(one.diff) : html("p", { class: "note" }, itemTitle(one))));
}

/**
 * @param {any[]} runs Newest first.
 * @returns {HTMLElement}
 */
export function timeline(runs) {
  if (runs.length === 0) return html("p", { class: "empty" }, "No change has been seen.");
  return html("ol", { class: "timeline" }, runs.map((run) => html("li", { key: run.id },
    html("p", { class: "step-line" },
      html("strong", null, new Date(run.created_at).toLocaleString()),
      html("span", { class: "note" }, moment(run.created_at)),
      link(place("runs", run.id), `Run ${run.id} of ${run.workflow}`),
      run.state !== "succeeded" && badge(run.state)),
    changesOf(run))));
}

async function changesView({ after }, workflow, visit) {
  const { runs, next } =
    await get("v1/runs", { workflow, after, order: "newest", limit: CHANGES_PER_PAGE });
  visit.resting = Boolean(after);
  const title = `Changes of ${workflow}`;
  return [title,
    heading(title, actions(buttonLink(place("sources", workflow), "Its page"))),
    card(null, timeline(runs)),
    html("nav", { class: "pager", "aria-label": "Pages" },
      after ? link(place("changes", workflow), "← Latest") : html("span"),
      next && link(place("changes", workflow, { after: next }), "Earlier →"))];
}

registerPage("changes", { one: changesView, under: "sources" });
