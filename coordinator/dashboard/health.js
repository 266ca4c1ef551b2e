// What needs a person: each kind of `attention`, with the way to its cause and its remedy.

import { get } from "./client.js";
import { html } from "./dom.js";
import { PAGE_SIZE, counted, duration, link, place, sentence, withCode } from "./parts.js";
import { seesAll } from "./session.js";

const MAX_NAMED_LANES = 3;
const LANES_LOOKED_AT = 1000;

const are = (count) => (count === 1 ? "is" : "are");

/**
 * For each kind: how its count is said, the page that shows its cause, and what to do.
 * A page that `isOfSystem` is closed to a token with a prefix.
 * @type {Record<string, {says: (count: number) => string, where?: string, isOfSystem?: boolean,
 *   remedy: string}>}
 */
export const ATTENTION = {
  store: {
    says: () => "The store is in trouble",
    remedy: "Make room on its disk or mend the cause. Picket tries again by itself, and " +
      "`picket restore` brings back a backup.",
  },
  no_worker: {
    says: () => "No worker is present",
    where: place("cluster"),
    isOfSystem: true,
    remedy: "Nothing is polled or delivered until you start a `picket-worker`.",
  },
  reload_refused: {
    says: () => "The last reload was refused",
    remedy: "The config before it is still in force. `picket check` lists the faults; mend " +
      "them, then `picket reload`.",
  },
  channel_down: {
    says: (count) => `${counted(count, "channel")} ${are(count)} down`,
    where: place("channels"),
    remedy: "Mend the receiver. Its runs wait in line, and Retry on one probes it at once.",
  },
  stranded: {
    says: (count) => `${counted(count, "job")} that no present worker may run`,
    where: place("attention", "stranded"),
    remedy: "Start a worker of the kind that the run or source names.",
  },
  failing: {
    says: (count) => `${counted(count, "source")} failing`,
    where: place("broken"),
    remedy: "Picket keeps trying. Mend the cause, or move or remove the source.",
  },
  disabled: {
    says: (count) => `${counted(count, "source")} disabled`,
    where: place("broken"),
    remedy: "Mend the cause, then press Resume.",
  },
  runs_failed: {
    says: (count) => `${counted(count, "run")} failed`,
    where: place("runs", null, { state: "failed" }),
    remedy: "Mend the cause and press Retry, or press Cancel.",
  },
  runs_held: {
    says: (count) => `${counted(count, "run")} held`,
    where: place("runs", null, { state: "held" }),
    remedy: "Release those that are wanted, and cancel the others.",
  },
  late: {
    says: (count) => `${counted(count, "poll")} ${are(count)} late`,
    where: place("hosts"),
    isOfSystem: true,
    remedy: "Raise the limits of the host that they wait for, poll less often, or add a worker.",
  },
  deferred: {
    says: (count) => `${counted(count, "source")} with ever more deferred items`,
    where: place("attention", "deferred"),
    remedy: "Raise `max_per_poll` or `max_pending`.",
  },
  missed: {
    says: (count) => `${counted(count, "source")} missed items`,
    where: place("attention", "missed"),
    remedy: "Raise `max_pending`, then acknowledge it.",
  },
  gap: {
    says: (count) => `${counted(count, "feed")} had a gap`,
    where: place("attention", "gap"),
    remedy: "Items may have come and gone between two polls. Lower `every` or `max_every`, "
      + "then acknowledge it.",
  },
};

// A token with a prefix is not told what waits in a lane, so its own latest runs stand in.
async function ownRetries() {
  const { runs } = await get("v1/runs", { state: "waiting", order: "newest", limit: PAGE_SIZE });
  return runs.flatMap(({ workflow, steps }) => steps
    .filter(({ state, error }) => state === "waiting" && error)
    .map(({ error }) => ({ name: workflow, waiting: 1, last_error: error })));
}

/**
 * The lanes whose steps wait after a failure. One that few runs use never counts as down, so
 * `attention` alone would call a dead receiver well.
 * @returns {Promise<object[]>}
 */
export async function loadTroubledLanes() {
  try {
    if (!seesAll()) return await ownRetries();
    const { channels } = await get("v1/channels", { limit: LANES_LOOKED_AT });
    return channels.filter((lane) => lane.last_error && (lane.waiting > 0 || lane.state !== "ok"));
  } catch (error) {
    // The store is unavailable, which the stats tell.
    if (error.status === 503) return [];
    throw error;
  }
}

function laneErrors(lanes) {
  const texts = lanes.map(({ name, last_error: error }) =>
    (error.startsWith(name) ? error : `${name}: ${error}`));
  return [...new Set(texts)].slice(0, MAX_NAMED_LANES);
}

function causesOf(kind, { store }, lanes) {
  if (kind === "store") return [...new Set([store.error, ...store.warnings].filter(Boolean))];
  return kind === "channel_down" ? laneErrors(lanes.filter(({ state }) => state === "down")) : [];
}

function troubles(stats, lanes) {
  const rank = ({ kind }) => Object.keys(ATTENTION).indexOf(kind);
  const found = [...stats.attention].sort((a, b) => rank(a) - rank(b)).map(({ kind, count }) => {
    const { says, where, isOfSystem, remedy = "" } = ATTENTION[kind] ?? {};
    const text = says?.(count) ?? `${kind}: ${count}`;
    const causes = causesOf(kind, stats, lanes);
    return { kind, text, where: (seesAll() || !isOfSystem) && where, remedy, causes };
  });
  const retrying = lanes.filter(({ state }) => state !== "down");
  const waiting = retrying.reduce((total, lane) => total + lane.waiting, 0);
  return waiting === 0 ? found : [...found, {
    kind: "retrying",
    text: `${counted(waiting, "step")} ${are(waiting)} waiting after a failed delivery`,
    where: place("runs", null, { state: "waiting" }),
    remedy: "Picket tries again by itself. Once the receiver is mended, Retry spares the wait.",
    causes: laneErrors(retrying),
  }];
}

function troubleEntry({ kind, text, where, remedy, causes }) {
  return html("li", { key: kind },
    html("strong", null, where ? link(where, text) : text),
    html("div", null,
      causes.map((cause) => html("p", { class: "error-text" }, sentence(cause))),
      html("p", { class: "hint" }, withCode(remedy))));
}

/**
 * @param {object} stats What /v1/stats gave.
 * @param {object[]} lanes What loadTroubledLanes gave.
 * @returns {HTMLElement}
 */
export function healthBanner(stats, lanes) {
  const found = troubles(stats, lanes);
  const hasStopped = stats.store.error || found.some(({ kind }) => kind === "no_worker");
  const [tone, verdict] = hasStopped ? ["bad", "Work has stopped"]
    : found.length > 0 ? ["warn", "Needs attention"] : ["good", "All is well"];
  return html("section", { class: `health ${tone}` },
    html("h1", null, html("span", { class: "fresh" }, verdict),
      html("span", { class: "outdated" }, "Not known now")),
    html("p", { class: "note" }, `Version ${stats.version}, up ${duration(stats.uptime_s * 1000)}`),
    found.length > 0 && html("ul", null, found.map(troubleEntry)));
}
