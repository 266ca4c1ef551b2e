// A definition as YAML. The coordinator writes and reads that, and says where the faults are.

import { actionButton } from "./actions.js";
import { exchange } from "./client.js";
import { html } from "./dom.js";
import { buttonLink, field, findingList, textInput } from "./forms.js";
import { redraw, registerPage } from "./pages.js";
import { actions, card, counted, errorNotice, heading, place } from "./parts.js";
import { allows } from "./session.js";
import { sourcePath } from "./source_actions.js";

const TEMPLATE = `trigger:
  rss:
    url: https://example.com/feed.xml
    every: 15m
steps: []
# steps:
#   - notify: {channel: team, message: "<rss.title> <rss.link>"}
`;

// Each is an element, and laying out more would hold up the typing.
const MAX_NUMBERED_LINES = 2000;
const LINES_AT_EACH_END = 100;

// By name, and "" for a new workflow. What is not yet saved outlasts a visit to another page.
const drafts = new Map();

function isEdited({ text, saved }) {
  return text !== saved;
}

// One of the config file cannot be saved, and may list 100,000 sources before its trigger.
function abridged(text) {
  const lines = text.split("\n");
  if (lines.length <= MAX_NUMBERED_LINES) return text;
  const leftOut = lines.length - 2 * LINES_AT_EACH_END;
  lines.splice(LINES_AT_EACH_END, leftOut, `# … ${counted(leftOut, "line")} left out`);
  return lines.join("\n");
}

async function load(name) {
  if (!name) return { text: TEMPLATE, saved: TEMPLATE, name: "" };
  const { body, headers } = await exchange("GET", `${sourcePath(name)}/definition`,
    { query: { format: "yaml" }, asText: true });
  const etag = headers.get("ETag");
  const text = etag ? body : abridged(body);
  return { text, saved: text, etag };
}

async function save(name, draft) {
  const { text } = draft;
  const { hash } = location;
  const target = name || draft.name.trim();
  Object.assign(draft, { errors: null, warnings: null });
  try {
    const { body, headers } = await exchange("PUT", sourcePath(target), {
      body: text,
      slow: true,
      headers: {
        "Content-Type": "application/yaml",
        ...name ? { "If-Match": draft.etag } : { "If-None-Match": "*" },
      },
    });
    Object.assign(draft, { saved: text, etag: headers.get("ETag"), warnings: body.warnings });
    draft.rival = null;
    if (!name && location.hash === hash) location.replace(place("sources", target));
    return body.changed ? `${target} is saved.` : "Nothing has changed.";
  } catch (error) {
    if (error.body?.errors?.length > 0) {
      Object.assign(draft, { errors: error.body.errors, warnings: error.body.warnings });
      return `Not saved: ${counted(draft.errors.length, "fault")}.`;
    }
    if (error.status !== 412) throw error;
    if (!name) return { text: `The name ${target} is taken.`, failed: true };
    draft.rival = await load(name);
    return { text: "Not saved: someone else has changed it.", failed: true };
  }
}

function goTo({ line, column }) {
  const area = document.getElementById("yaml");
  const lines = area.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  const own = [...lines[line - 1] ?? ""];
  const from = start + own.slice(0, column - 1).join("").length;
  // Taking the focus scrolls to a caret, but not to a selection.
  area.setSelectionRange(from, from);
  area.focus();
  area.setSelectionRange(from, start + own.join("").length);
  area.previousSibling.children[line - 1]?.scrollIntoView({ block: "center" });
}

function lineButton(finding) {
  return html("button", { type: "button", onclick: () => goTo(finding) }, `Line ${finding.line}`);
}

// The text area lies over a copy of its lines, which gives it its height, numbers and marks.
function sheet(draft, isReadOnly) {
  const lines = draft.text.split("\n");
  const marks = (findings, tone) =>
    (findings ?? []).map(({ line }) => [Math.min(line, lines.length), tone]);
  const tones = new Map([...marks(draft.warnings, "warn"), ...marks(draft.errors, "bad")]);
  const isNumbered = lines.length <= MAX_NUMBERED_LINES;
  return html("div", { class: isNumbered ? "sheet" : "sheet long" },
    html("ol", { "aria-hidden": "true" },
      isNumbered && lines.map((text, index) => html("li", { class: tones.get(index + 1) }, text))),
    html("textarea", {
      id: "yaml", "aria-label": "The definition, as YAML", readonly: isReadOnly,
      spellcheck: "false", autocapitalize: "off", autocomplete: "off",
      oninput({ target }) {
        follow(draft, target.value);
        redraw();
      },
    }, draft.text));
}

// Findings below an edit move with their lines.
function follow(draft, text) {
  const [before, after] = [draft.text.split("\n"), text.split("\n")];
  const gained = after.length - before.length;
  const kept = before.findIndex((line, index) => line !== after[index]);
  for (const finding of [...draft.errors ?? [], ...draft.warnings ?? []]) {
    if (kept >= 0 && finding.line > kept) finding.line = Math.max(kept + 1, finding.line + gained);
  }
  draft.text = text;
}

function rivalCard(name, draft) {
  return card("It was changed while you edited it. This is stored now",
    html("pre", { tabindex: 0 }, draft.rival.text),
    html("div", { class: "line" }, actions(actionButton("Replace it with mine", {
      role: "edit", run: () => save(name, Object.assign(draft, { etag: draft.rival.etag })),
    }))));
}

async function editorView(parameters, name, visit) {
  const { state } = visit;
  state.draft ??= drafts.has(name) && isEdited(drafts.get(name)) ? drafts.get(name)
    : await load(name);
  const { draft } = state;
  drafts.set(name, draft);
  visit.resting = true;
  const isOfFile = Boolean(name) && !draft.etag;
  const title = !name ? "New workflow" : isOfFile ? `Definition of ${name}` : `Edit ${name}`;
  const discard = actionButton("Discard my edits", {
    role: "read",
    ask: () => ({ text: "Discard your edits?" }),
    async run() {
      state.draft = await load(name);
    },
  });
  return [title, html("form", { class: "editor" },
    heading(title, isEdited(draft) && html("span", { class: "badge warn" }, "not saved"), actions(
      name && buttonLink(place("sources", name), "Its page"),
      isEdited(draft) && discard,
      !isOfFile && actionButton("Save", {
        role: "edit", submit: true, primary: true, run: () => save(name, draft),
      }))),
    isOfFile && errorNotice("This workflow is in the config file.",
      "Edit it there, and run `picket reload`. This is what was loaded.", "busy"),
    !name && field("Name", textInput(draft, "name", { required: true })),
    findingList(draft.errors, "bad", lineButton),
    findingList(draft.warnings, "warn", lineButton),
    draft.rival && rivalCard(name, draft),
    sheet(draft, isOfFile || !allows("edit")),
    !isOfFile && html("p", { class: "note" }, "Comments are not kept. ",
      name && /^sources:/m.test(draft.saved) &&
        "Sources that were added or imported are not listed here, and they stay. ",
      draft.text.includes("***") && "*** is a hidden value, which stays if you leave it."))];
}

addEventListener("beforeunload", (event) => {
  if ([...drafts.values()].some(isEdited)) event.preventDefault();
});

registerPage("edit", { list: editorView, one: editorView, under: "sources" });
