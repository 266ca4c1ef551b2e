// The coordinators of a cluster, and the workers.

import { actionButton } from "./actions.js";
import { get, send } from "./client.js";
import { html } from "./dom.js";
import { registerPage } from "./pages.js";
import {
  NOTHING, actions, badge, capitalised, card, counted, duration, errorNotice, heading, number,
  pager, table, withCode,
} from "./parts.js";
import { seesAll } from "./session.js";

const WORKERS_PER_PAGE = 200;

function nodeSummary({ name, address, config_differs: differs }) {
  return [
    html("strong", null, name),
    html("p", { class: "note" }, address),
    differs && html("p", { class: "note warning-text" },
      "Its config is not the leader's, and comes into force if it takes over."),
  ];
}

function nodeCard(cluster) {
  if (!cluster) {
    return card("Coordinators", html("p", { class: "note" },
      withCode("This one runs alone. With `--cluster`, another takes over when it fails.")));
  }
  return [
    cluster.error && errorNotice(capitalised(cluster.error)),
    card(`Coordinators, in epoch ${cluster.epoch}`, table([
      ["Role", ({ role }) =>
        html("span", { class: role === "leader" ? "badge good" : "badge" }, role)],
      ["Node", nodeSummary, "main"],
      ["Behind", (node) => (node.role === "leader" ? NOTHING : duration(node.behind_s * 1000)),
        "figure"],
    ], cluster.nodes, "No node has reported.", (node) => node.address)),
  ];
}

function drainButton({ name, pool }, workers) {
  const others = workers.filter((one) => one.name !== name && one.pool === pool && !one.draining);
  const where = pool ? `in the pool ${pool}` : "outside the pools";
  return actionButton("Drain", {
    subject: name,
    ask: () => ({
      text: `Drain the worker ${name}?`,
      detail: `It finishes the jobs in hand, and gets no more. ${others.length > 0
        ? `That leaves ${counted(others.length, "worker")} ${where}.`
        : `No other worker is ${where}, so those jobs will wait.`}`,
    }),
    async run() {
      await send("POST", `v1/workers/${encodeURIComponent(name)}/drain`, { slow: true });
      return `${name} gets no more jobs.`;
    },
  });
}

function workerSummary(worker) {
  const about = [
    worker.local ? "local" : "remote",
    worker.key && `key ${worker.key}`,
    worker.pool && `pool ${worker.pool}`,
    `version ${worker.version}`,
  ];
  return [
    html("strong", null, worker.name), " ", worker.draining && badge("draining"),
    html("p", { class: "note" }, about.filter(Boolean).join(" · ")),
  ];
}

function workerTable(workers) {
  return table([
    ["Worker", workerSummary, "main"],
    ["Workflows", (worker) => number(worker.workflows), "wide figure"],
    ["In flight", (worker) => number(worker.in_flight), "figure"],
    ["Polls", (worker) => number(worker.polls), "wide figure"],
    ["Actions", (worker) => !worker.draining && actions(drainButton(worker, workers)), "buttons"],
  ], workers, withCode("No worker is present, so nothing is polled or delivered. Start " +
    "`picket-worker`, or the coordinator with `--workers`."));
}

async function clusterView(parameters, subject, { state }) {
  // A node knows of the others even while none leads, which is when this page matters most.
  const [cluster, { workers, next, error }] = await Promise.all([
    state.isAlone ? null : get("v1/cluster").catch((problem) => {
      if (problem.status !== 404) throw problem;
      state.isAlone = true;
    }),
    get("v1/workers", { after: parameters.after, limit: WORKERS_PER_PAGE })
      .catch((problem) => ({ error: problem })),
  ]);
  if (error && !cluster) throw error;
  return ["Cluster",
    heading("Cluster"),
    nodeCard(cluster),
    card("Workers", error ? errorNotice(error.message, error.hint) : workerTable(workers)),
    pager("cluster", parameters, next)];
}

registerPage("cluster", { list: clusterView, tab: { label: "Cluster", order: 70, when: seesAll } });
