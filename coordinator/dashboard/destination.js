// Where a new source goes: into a group, or into a workflow that is made for it.

import { get, send } from "./client.js";
import { field, select, textInput } from "./forms.js";
import { redraw } from "./pages.js";
import { loadGroups, sourcePath } from "./source_actions.js";

/** @typedef {import("./dom.js").Content} Content */

// No name of a workflow or channel has a space.
const NEW_GROUP = "new group";
const NO_CHANNEL = "no channel";

/**
 * @typedef {object} Destination
 * @property {string[]} groups
 * @property {string[]} channels
 * @property {string} group
 * @property {string} channel
 * @property {string} [name] Of a workflow that is to be made.
 */

/**
 * @param {import("./pages.js").Visit} visit
 * @param {string} [wanted] A group.
 * @returns {Promise<Destination>}
 */
export async function loadDestination(visit, wanted) {
  const [found, lanes] =
    await Promise.all([loadGroups(visit), get("v1/channels", { limit: 1000 })]);
  const groups = found.map(({ name }) => name);
  const channels = lanes.channels.filter(({ type }) => type !== "http").map(({ name }) => name);
  // Among several, the reader must choose: a wrong guess would send items to the wrong people.
  const only = (names, otherwise) => (names.length > 1 ? "" : names[0] ?? otherwise);
  return {
    groups, channels,
    group: groups.includes(wanted) ? wanted : only(groups, NEW_GROUP),
    channel: only(channels, NO_CHANNEL),
  };
}

function chooser(destination, name, names, last) {
  const options = [["", "Choose…"], ...names.map((one) => [one, one]), last];
  return select(name, options, destination[name], (value) => {
    destination[name] = value;
    redraw();
  });
}

/** @type {(destination: Destination, nameLabel: string) => Content} */
export function workflowFields(destination, nameLabel) {
  return [
    field(nameLabel, textInput(destination, "name", { required: true })),
    field("Send to", chooser(destination, "channel", destination.channels,
      [NO_CHANNEL, "No channel: only keep runs"])),
  ];
}

/** @type {(destination: Destination) => Content} */
export function groupFields(destination) {
  return [
    destination.groups.length > 0 && field("Group",
      chooser(destination, "group", destination.groups, [NEW_GROUP, "A new group…"]),
      "Its trigger and steps apply."),
    destination.group === NEW_GROUP && workflowFields(destination, "Name of the new group"),
  ];
}

/**
 * Fails if the name is taken.
 * @param {Destination} destination
 * @param {object} definition Without steps.
 * @param {string} message
 * @returns {Promise<string>} Its name.
 */
export async function createWorkflow({ name, channel }, definition, message) {
  const steps = channel === NO_CHANNEL ? [] : [{ notify: { channel, message } }];
  try {
    return (await send("PUT", sourcePath(name.trim()),
      { json: { ...definition, steps }, headers: { "If-None-Match": "*" } })).name;
  } catch (error) {
    if (error.status === 412) error.hint = "Choose another name.";
    throw error;
  }
}

const plainName = (option) => option.toLowerCase().replace(/[_-]/g, "");

// A group with no source yet is no workflow to the API, but then its definition is short.
async function triggerKind(group) {
  try {
    return (await send("GET", sourcePath(group))).trigger;
  } catch (error) {
    if (error.status !== 404) throw error;
    const definition = await send("GET", `${sourcePath(group)}/definition`);
    const [, kinds] = Object.entries(definition).find(([name]) => plainName(name) === "trigger");
    return plainName(Object.keys(kinds)[0]);
  }
}

/**
 * @param {Destination} destination
 * @returns {Promise<?import("./actions.js").Question>} Null if the group reads feeds.
 */
export async function questionOfFit({ group }) {
  const kind = group === NEW_GROUP ? "rss" : await triggerKind(group);
  return kind === "rss" ? null : {
    text: `${group} does not read feeds. Add to it all the same?`,
    detail: `Its trigger is ${kind}, so it will not find a feed's items as a feed reader does.`,
  };
}

/**
 * Makes the group first, if it is a new one.
 * @param {Destination} destination
 * @param {import("./client.js").RequestOptions} request With sources as JSON, or OPML.
 * @returns {Promise<any>} The API's answer.
 */
export async function addToGroup(destination, request) {
  if (destination.group === NEW_GROUP) {
    destination.group = await createWorkflow(destination, { trigger: { rss: {} }, sources: [] },
      "${{ item.title | default('') }} ${{ item.link | default('') }}");
    destination.groups.push(destination.group);
  }
  return send("POST", `${sourcePath(destination.group)}/sources`, { ...request, slow: true });
}
