// The overview: is it healthy, and if not, where to look.

import { get } from "./client.js";
import { html } from "./dom.js";
import { healthBanner, loadTroubledLanes } from "./health.js";
import { registerPage } from "./pages.js";
import { badge, byteSize, card, duration, link, number, place, table } from "./parts.js";
import { highest, plot, sum } from "./plot.js";
import { allows, seesAll } from "./session.js";
import { BROKEN_STATES, loadSources, sourceTable } from "./sources.js";

const OVERVIEW_ROWS = 5;

function tiles({ workflows, polls, runs, schedule_lag_ms: lag, store }) {
  const tile = (title, value, ...notes) => html("div", { class: "card" },
    html("dt", null, title), html("dd", { class: "figure" }, value),
    html("dd", { class: "notes" }, notes.map((note) => html("span", null, note))));
  return html("dl", { class: "tiles" },
    tile("Sources", number(workflows.total),
      `${number(workflows.healthy)} healthy`, `${number(workflows.paused)} paused`),
    seesAll() && tile("Polls", number(polls.total),
      `${number(polls.not_modified)} not modified`, `${number(polls.failed)} failed`),
    tile("Runs", number(sum(Object.values(runs))),
      `${number(runs.pending + runs.running + runs.waiting)} in progress`),
    seesAll() &&
      tile("Schedule lag, p99", duration(lag.p99), `median ${duration(lag.p50)}`),
    seesAll() && tile("Store", byteSize(store.bytes), store.error ? "unavailable" : "on disk"));
}

function plots(history) {
  const counts = { combine: sum, format: number, perBar: true };
  return html("div", { class: "plots" },
    plot("Polls", history, { ...counts, series: [
      { field: "polls", label: "Finished", tone: "main" },
      { field: "polls_failed", label: "Failed", tone: "bad" },
    ] }),
    plot("Runs", history, { ...counts, series: [
      { field: "runs", label: "Created", tone: "main" },
      { field: "deliveries_failed", label: "Failed attempts", tone: "bad" },
    ] }),
    plot("Schedule lag", history, { combine: highest, format: duration, series: [
      { field: "lag_p99_ms", label: "Peak p99", tone: "faint" },
      { field: "lag_p50_ms", label: "Peak median", tone: "main" },
    ] }));
}

function workerTable(workers) {
  return table([
    ["Worker", (worker) => [worker.name, " ", worker.draining && badge("draining")], "name"],
    ["Where", (worker) => (worker.local ? "local" : "remote"), "wide"],
    ["Version", (worker) => worker.version, "wide"],
    ["Workflows", (worker) => number(worker.workflows), "figure"],
    ["In flight", (worker) => number(worker.in_flight), "figure"],
    ["Polls", (worker) => number(worker.polls), "figure"],
  ], workers.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true })), "");
}

async function overviewView() {
  const [stats, history, lanes] = await Promise.all([
    get("v1/stats"), seesAll() && get("v1/stats/history"), loadTroubledLanes(),
  ]);
  const anyBroken = !stats.store.error && stats.workflows.failing + stats.workflows.disabled > 0;
  const broken = anyBroken && await loadSources(BROKEN_STATES, {}, OVERVIEW_ROWS);
  return ["Overview",
    healthBanner(stats, lanes),
    stats.workflows.total === 0 && !stats.store.error && card(null,
      html("p", { class: "empty" }, "Nothing is watched yet. ",
        allows("edit") && link(place("add"), "Add a source"))),
    tiles(stats),
    history && plots(history),
    broken && card("Broken sources", sourceTable(broken.sources)),
    seesAll() && stats.workers.length > 0 && card("Workers", workerTable(stats.workers))];
}

registerPage("overview", { list: overviewView, tab: { label: "Overview", order: 10 } });
