// Channels and origins, and the steps that wait for them.

import { get } from "./client.js";
import { html } from "./dom.js";
import { buttonLink } from "./forms.js";
import { registerPage } from "./pages.js";
import {
  NOTHING, actions, card, duration, heading, moment, number, pager, place, table,
} from "./parts.js";
import { seesAll } from "./session.js";

const LANES_PER_PAGE = 1000;
const URGENCY = ["down", "resting", "ok"];
const TONES = { down: "bad", resting: "warn", ok: "good" };

const OUTLOOK = {
  down: "One step at a time tries again. When one succeeds, the backlog follows in order.",
  resting: "The receiver has asked for a pause. The backlog follows after it.",
};

// They count the steps of all who use a channel, so a token with a prefix is not told.
const BACKLOG_COLUMNS = [
  ["Backlog", (lane) => number(lane.waiting), "figure"],
  ["Oldest", (lane) => (lane.waiting ? duration(lane.oldest_s * 1000) : NOTHING), "wide figure"],
];

function laneSummary(lane) {
  return [
    html("strong", null, lane.name),
    html("p", { class: "note" }, lane.type === "http" ? "origin of http steps" : lane.type,
      lane.quiet_until && [", quiet hours end ", moment(lane.quiet_until)]),
    lane.last_error && html("p", { class: "note error-text" }, lane.last_error),
    OUTLOOK[lane.state] && html("p", { class: "note" }, OUTLOOK[lane.state]),
  ];
}

async function channelsView(parameters) {
  const { channels, next } =
    await get("v1/channels", { after: parameters.after, limit: LANES_PER_PAGE });
  channels.sort((a, b) => URGENCY.indexOf(a.state) - URGENCY.indexOf(b.state));
  return ["Channels",
    heading("Channels", channels.some((lane) => lane.waiting > 0) &&
      actions(buttonLink(place("runs", null, { state: "waiting" }), "Runs that wait"))),
    card(null, table([
      ["State", ({ state }) => html("span", { class: `badge ${TONES[state]}` }, state)],
      ["Channel", laneSummary, "main"],
      ...seesAll() ? BACKLOG_COLUMNS : [],
    ], channels, seesAll() ? "The config file has no channel, and no http step waits."
      : "This token may use no channel.")),
    pager("channels", parameters, next)];
}

registerPage("channels", { list: channelsView, tab: { label: "Channels", order: 40 } });
