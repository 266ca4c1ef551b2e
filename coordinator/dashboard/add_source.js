// Adding a source: an address, a choice among its feeds or a selector, the items, and a name.

import { actionButton } from "./actions.js";
import { send } from "./client.js";
import {
  addToGroup, createWorkflow, groupFields, loadDestination, questionOfFit, workflowFields,
} from "./destination.js";
import { html } from "./dom.js";
import { buttonLink, field, outsideLink, select, textInput, wholeUrl } from "./forms.js";
import { redraw, registerPage } from "./pages.js";
import {
  actions, card, counted, errorNotice, heading, itemTitle, moment, place, table,
} from "./parts.js";

const PREVIEW_ITEMS = 10;

const WATCHES = [
  ["changes", "Any change, with a diff"],
  ["items", "Each new match, as an item"],
];

// state.feed is the chosen feed, or null for the page itself.
function triggerOf({ feed, address, selector, watch }, forPreview) {
  if (feed) return { rss: { url: feed.url } };
  const kind = watch === "changes" ? { changed: !forPreview } : { fields: { link: "a@href" } };
  return { web: { url: address, mode: "html_text", selector: selector.trim(), ...kind } };
}

// A slow answer must not stand under a later choice.
async function preview(state) {
  const mine = { isReading: true };
  state.preview = mine;
  redraw();
  Object.assign(mine, await send("POST", "v1/preview", {
    query: { limit: PREVIEW_ITEMS }, json: { trigger: triggerOf(state, true) }, slow: true,
  }).catch(({ message, hint }) => ({ error: message, hint })), { isReading: false });
  await redraw();
}

function choose(state, feed) {
  Object.assign(state, { feed, title: feed?.title ?? "", preview: null });
  return feed ? preview(state) : redraw();
}

async function discover(state) {
  Object.assign(state, { address: wholeUrl(state.url), found: null, preview: null, isBusy: true });
  redraw();
  try {
    state.found = await send("POST", "v1/discover", { json: { url: state.address }, slow: true });
  } finally {
    state.isBusy = false;
  }
  choose(state, state.found.feeds[0] ?? null);
}

function addressCard(state) {
  return card("1. Where is it?",
    html("form", { class: "line" },
      field("The address of a site, a page or a feed", textInput(state, "url",
        { required: true, inputmode: "url", placeholder: "https://example.com/blog" })),
      actions(actionButton("Look", {
        role: "edit", submit: true, primary: !state.found, run: () => discover(state),
      }))),
    state.isBusy && html("p", { class: "empty", role: "status" }, "Looking for feeds…"));
}

function choice(state, feed, title, note) {
  return html("label", { class: "choice", key: feed?.url ?? "page" },
    html("input", {
      type: "radio", name: "feed", checked: state.feed === feed,
      onchange: () => choose(state, feed),
    }),
    html("span", null, html("strong", null, title), html("span", { class: "note" }, note)));
}

function selectorForm(state) {
  // What is saved must be what was seen.
  const change = (name, value) => {
    Object.assign(state, { [name]: value, preview: null });
    redraw();
  };
  return html("form", { class: "line" },
    field("CSS selector", textInput(state, "selector", {
      required: true, placeholder: "main h2, main p",
      oninput: ({ target }) => change("selector", target.value),
    })),
    field("Tell me of", select("watch", WATCHES, state.watch, (value) => change("watch", value))),
    actions(actionButton("Show the items", {
      role: "edit", submit: true, run: () => preview(state),
    })));
}

function choiceCard(state) {
  const { feeds, skipped, error, hint } = state.found;
  return card("2. What is to be watched?",
    error && errorNotice(error, hint, "warn"),
    html("div", { role: "radiogroup", "aria-label": "What is to be watched" },
      feeds.map((feed) => choice(state, feed, feed.title?.trim() || "A feed with no title",
        `${feed.url} · ${counted(feed.items, feed.comments ? "comment" : "item")}`)),
      choice(state, null, "The page itself", "The parts that a selector matches")),
    !state.feed && selectorForm(state),
    skipped.length > 0 && html("details", { class: "note" },
      html("summary", null, `${counted(skipped.length, "link")} could not be read`),
      skipped.map((one) => html("p", null, `${one.url}: ${one.error}`))));
}

function itemsCard({ isReading, ok, items, count, warnings, error, hint }, isFeed) {
  return card("3. Its items",
    isReading && html("p", { class: "empty", role: "status" }, "Reading…"),
    error && errorNotice(error, hint),
    ok && [
      warnings.map((warning) => errorNotice(warning, null, "warn")),
      html("p", { class: "note" },
        count > items.length && `The first ${items.length} of ${counted(count, "item")}. `,
        isFeed ? "By default, those dated before now do not fire, and undated ones do."
          : "These are taken as seen, and only what comes later fires."),
      table([
        ["Item", (item) => [
          html("p", { class: "clamped" }, itemTitle(item)),
          html("p", { class: "note" }, outsideLink(item.link)),
        ], "main"],
        ["Published", (item) => moment(item.published), "wide"],
      ].slice(0, items.some((item) => item.published) ? 2 : 1), items, "It has no items now.",
      () => null),
    ]);
}

async function save(state) {
  const { destination, feed, title, category, watch } = state;
  const { hash } = location;
  let name, isNew = true;
  if (feed) {
    const { added, existing } = await addToGroup(destination, { json: {
      url: feed.url, title: title.trim() || undefined, category: category?.trim() || undefined,
    } });
    [name, isNew] = [added[0] ?? existing[0], added.length > 0];
  } else {
    name = await createWorkflow(destination, { trigger: triggerOf(state, false) },
      watch === "changes" ? "${{ item.diff }}" : "${{ item.text }} ${{ item.link | default('') }}");
  }
  if (location.hash === hash) location.hash = place("sources", name);
  return isNew ? `${name} is added.` : `${name} has that address already.`;
}

function saveCard(state) {
  return card("4. Save it", html("form", { class: "fields" },
    state.feed ? [
      groupFields(state.destination),
      field("Title", textInput(state, "title")),
      field("Category", textInput(state, "category")),
    ] : workflowFields(state.destination, "Name"),
    actions(actionButton("Save", {
      role: "edit", submit: true, primary: true, run: () => save(state),
      ask: () => state.feed && questionOfFit(state.destination),
    }))));
}

async function addView({ workflow }, subject, visit) {
  const { state } = visit;
  state.destination ??= await loadDestination(visit, workflow);
  state.watch ??= "changes";
  visit.resting = true;
  return ["Add a source",
    heading("Add a source",
      actions(buttonLink(place("import", null, { workflow }), "Import OPML"))),
    addressCard(state),
    state.found && choiceCard(state),
    state.preview && itemsCard(state.preview, Boolean(state.feed)),
    state.preview?.ok && saveCard(state)];
}

registerPage("add", { list: addView, under: "sources" });
