// The page of one source.

import { actionButton } from "./actions.js";
import { timeline } from "./changes.js";
import { get, send } from "./client.js";
import { html } from "./dom.js";
import { buttonLink } from "./forms.js";
import { groupDrawing } from "./group_page.js";
import {
  actions, badge, capitalised, card, duration, errorNotice, facts, heading, link, moment, number,
  place, sentence, table, withCode,
} from "./parts.js";
import { runTable } from "./runs.js";
import {
  isPolled, loadGroups, moveCard, removeButton, sourceButtons, sourcePath,
} from "./source_actions.js";
import { whyCard } from "./why.js";

const RECENT_RUNS = 10;
const RECENT_CHANGES = 3;

function pollTable(polls) {
  return table([
    ["When", ({ at }) => [
      new Date(at).toLocaleTimeString(), html("p", { class: "note" }, moment(at)),
    ]],
    ["Outcome", (poll) => [
      badge(poll.outcome), poll.error && html("p", { class: "note error-text" }, poll.error),
    ], "main"],
    ["Took", (poll) => duration(poll.duration_ms), "wide figure"],
    ["Items", (poll) => number(poll.items), "wide figure"],
    ["Fired", (poll) => number(poll.fired), "figure"],
  ], polls, "It has not been polled since the coordinator started.");
}

function warningNotice({ name, state, warnings }) {
  // `resume` acknowledges these, but would also start a source that is stopped.
  const mayAcknowledge = ["healthy", "failing"].includes(state) &&
    warnings.some((text) => /^(items were missed|gap:|a known key)/.test(text));
  return warnings.length > 0 && html("div", { class: "notice warn warnings", key: "warnings" },
    html("div", null, warnings.map((text) =>
      html("p", null, withCode(sentence(capitalised(text)))))),
    mayAcknowledge && actionButton("Acknowledge", {
      run: () => send("POST", `${sourcePath(name)}/resume`).then(() => "Acknowledged."),
    }));
}

function movedNotice({ moved_to: target, stored, added }) {
  return target && errorNotice(`It has moved for good to ${target}`,
    `Picket keeps asking the old address. ${stored || added ? "Move it, below."
      : "Change its `url` in the config file, with `was: OLD_URL` if it is in a list."}`, "warn");
}

function sourceFacts(source) {
  const polled = isPolled(source);
  const { group, category, url } = source;
  return facts([
    ["Title", source.title],
    ["URL", url],
    ["Group", group && link(place("sources", group), group)],
    ["Category", category],
    ["Trigger", source.trigger],
    ["Every", polled && duration(source.every_s * 1000)],
    ["Slowed to", source.interval_s > source.every_s && duration(source.interval_s * 1000)],
    ["Last poll", polled && moment(source.last_poll)],
    ["Next poll", polled && moment(source.next_poll)],
    ["Last new item", moment(source.last_item)],
    ["Failures in a row", source.failures || null],
    ["Deferred items", source.deferred > 0 && number(source.deferred)],
    ["Missed items", source.missed > 0 && number(source.missed)],
    ["Worker", source.worker],
  ]);
}

async function sourceDrawing(source, visit) {
  const { name, group, added, changed } = source;
  const isStored = source.stored || added;
  const { runs, next } = await get("v1/runs", {
    workflow: name, order: "newest", limit: changed ? RECENT_CHANGES : RECENT_RUNS,
  });
  return [name,
    heading(name, badge(source.state), actions(
      sourceButtons(source),
      buttonLink(place("edit", group && !added ? group : name), isStored ? "Edit" : "Definition"),
      isStored && removeButton(name, name, group))),
    errorNotice(source.last_error, source.hint, source.failures > 0 ? "bad" : "warn"),
    warningNotice(source),
    movedNotice(source),
    card(null, sourceFacts(source)),
    changed ? card("Latest changes", timeline(runs))
      : card("Latest runs", runTable(runs, "It has no runs.")),
    runs.length > 0 && html("p", { class: "pager" },
      changed && link(place("changes", name), "All its changes"),
      (next || changed) && link(place("runs", null, { workflow: name }), "All its runs")),
    whyCard(name, visit.state),
    isPolled(source) && card("Recent polls", pollTable(source.polls)),
    isStored && isPolled(source) && source.url && moveCard(source, visit.state)];
}

/**
 * The name may also be a group's, and one that has no source yet is not a workflow to the API.
 * @type {import("./pages.js").View}
 */
export async function sourceView(parameters, name, visit) {
  const source = await get(sourcePath(name)).catch(async (error) => {
    const group = error.status === 404 && (await loadGroups(visit)).find((g) => g.name === name);
    if (group) return { ...group, sources: { total: 0 } };
    throw error;
  });
  return source.sources ? groupDrawing(source, visit) : sourceDrawing(source, visit);
}
