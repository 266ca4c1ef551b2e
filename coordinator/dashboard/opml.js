// A feed reader's subscriptions, in and out.

import { actionButton } from "./actions.js";
import { send } from "./client.js";
import { addToGroup, groupFields, loadDestination, questionOfFit } from "./destination.js";
import { html } from "./dom.js";
import { field, findingList } from "./forms.js";
import { registerPage } from "./pages.js";
import {
  actions, card, counted, errorNotice, heading, link, number, place, sentence,
} from "./parts.js";
import { sourcePath } from "./source_actions.js";

const MAX_BODY_BYTES = 1024 * 1024;
const DOWNLOAD_MS = 60_000;

// A plain link would not carry the token.
async function download(group) {
  const text = await send("GET", `${sourcePath(group)}/sources`, { asText: true, slow: true });
  const href = URL.createObjectURL(new Blob([text], { type: "text/x-opml" }));
  html("a", { href, download: `${group}.opml` }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
  return text.includes("***")
    ? "A query may hold a key, so it is written as ***. An import leaves such a URL out." : null;
}

/** @type {(group: string) => HTMLElement} */
export function exportButton(group) {
  return actionButton("Export OPML", { role: "read", run: () => download(group) });
}

// The file goes as its bytes, and the coordinator works out their encoding.
async function upload(state) {
  const { file, destination } = state;
  state.result = null;
  if (file.size > MAX_BODY_BYTES) {
    state.result = {
      message: `${file.name} is over the limit of 1 MiB for a request`,
      hint: "`picket add GROUP FILE` sends a longer list in parts.",
    };
    return;
  }
  state.result = await addToGroup(destination,
    { body: file, headers: { "Content-Type": "text/x-opml" } }).catch((error) => error);
}

function report({ name, added, existing, warnings, message, hint, body }) {
  const where = ({ line }) => html("strong", null, `Line ${line}`);
  if (body?.errors?.length > 0) return findingList(body.errors, "bad", where);
  if (!added) return errorNotice(sentence(message), hint);
  return [
    html("p", { class: "notice good", role: "status" },
      `Added ${counted(added.length, "source")} to `, link(place("sources", name), name),
      existing.length > 0 ? `, which had ${number(existing.length)} already.` : "."),
    findingList(warnings, "warn", where),
  ];
}

async function importView({ workflow }, subject, visit) {
  const { state } = visit;
  state.destination ??= await loadDestination(visit, workflow);
  visit.resting = true;
  return ["Import OPML",
    heading("Import OPML"),
    card(null, html("form", { class: "fields" },
      field("File", html("input", {
        type: "file", name: "file", required: true,
        onchange({ target }) {
          [state.file] = target.files;
        },
      }), "As a feed reader exports it. Its folders become categories."),
      groupFields(state.destination),
      actions(actionButton("Import", {
        role: "edit", submit: true, primary: true, run: () => upload(state),
        ask: () => questionOfFit(state.destination),
      })))),
    state.result && report(state.result)];
}

registerPage("import", { list: importView, under: "sources" });
