// The hosts and connections that are polled, and what holds their polls up.

import { get } from "./client.js";
import { html } from "./dom.js";
import { registerPage } from "./pages.js";
import {
  NOTHING, PAGE_SIZE, card, duration, heading, link, number, pager, place, table,
} from "./parts.js";
import { seesAll } from "./session.js";

function holdUp(host) {
  if (host.rest_s > 0) return `It has asked for a rest, of ${duration(host.rest_s * 1000)}.`;
  if (host.waiting === 0) return null;
  if (host.in_flight >= host.concurrency) return "Polls wait for its concurrency.";
  return host.rate ? "Polls wait for its rate, or for a worker." : "Polls wait for a worker.";
}

function hostSummary(host) {
  return [
    host.name.includes(" ") ? html("strong", null, host.name)
      : link(place("sources", null, { q: host.name }), host.name),
    holdUp(host) && html("p", { class: "note warning-text" }, holdUp(host)),
  ];
}

function hostTable(hosts, whenEmpty) {
  return table([
    ["Host", hostSummary, "main"],
    ["Sources", (host) => number(host.sources), "figure"],
    ["Waiting", (host) => number(host.waiting), "figure"],
    ["Oldest", (host) => (host.waiting ? duration(host.oldest_s * 1000) : NOTHING), "wide figure"],
    ["In flight", (host) => `${host.in_flight} of ${host.concurrency}`, "wide figure"],
    ["Rate", (host) => host.rate ?? NOTHING, "wide figure"],
  ], hosts, whenEmpty);
}

async function hostsView(parameters) {
  const [all, behind] = await Promise.all([
    get("v1/hosts", { after: parameters.after, limit: PAGE_SIZE }),
    parameters.after ? { hosts: [] } : get("v1/hosts", { behind: true, limit: 1000 }),
  ]);
  const worst = behind.hosts.sort((a, b) => b.oldest_s - a.oldest_s).slice(0, PAGE_SIZE);
  const more = behind.hosts.length - worst.length;
  return ["Hosts",
    heading("Hosts"),
    worst.length > 0 && card("Behind", hostTable(worst)),
    more > 0 && html("p", { class: "note" },
      `${behind.next ? "Over " : ""}${number(more)} more are behind.`),
    card("All hosts", hostTable(all.hosts, "No host is polled.")),
    pager("hosts", parameters, all.next)];
}

registerPage("hosts", { list: hostsView, tab: { label: "Hosts", order: 50, when: seesAll } });
