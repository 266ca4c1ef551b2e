// A search of the runs. The API reads a few hundred a request, so this goes on until a page is
// full, says how far it has come, and then asks no more.

import { get } from "./client.js";
import { html } from "./dom.js";
import { redraw } from "./pages.js";
import { PAGE_SIZE, counted, moment } from "./parts.js";

const PROGRESS_MS = 250;
const UNDER_WAY = ["pending", "running"];

export class RunSearch {
  /** @param {Record<string, string>} query The parameters of /v1/runs. */
  constructor(query) {
    this.query = query;
    this.restart();
  }

  restart() {
    Object.assign(this, {
      runs: [], next: this.query.after, span: null, endedAt: null, isStopped: false,
      changed: new Set(),
    });
  }

  async measure() {
    const end = async (order, after) => {
      const { runs } = await get("v1/runs", { ...this.query, q: null, order, after, limit: 1 });
      return Number(runs[0]?.id);
    };
    this.span = await Promise.all([end("newest", this.query.after), end("oldest", null)]);
  }

  /**
   * Goes on from where it was, also after a request that failed.
   * @param {() => void} showProgress
   */
  async advance(showProgress) {
    let shownAt = -Infinity;
    while (!this.endedAt) {
      if (performance.now() - shownAt > PROGRESS_MS) {
        showProgress();
        shownAt = performance.now();
      }
      if (!this.span) await this.measure();
      const page = await get("v1/runs", {
        ...this.query, after: this.next, order: "newest", limit: PAGE_SIZE - this.runs.length,
      });
      this.runs.push(...page.runs);
      this.next = page.next;
      if (!this.next || this.runs.length === PAGE_SIZE || this.isStopped) {
        this.endedAt = new Date().toISOString();
      }
    }
    await this.followChanged();
  }

  // Only runs that the reader has acted on are read again, until they have settled.
  async followChanged() {
    for (const id of this.changed) {
      const place = this.runs.findIndex((run) => run.id === id);
      const run = await get(`v1/runs/${id}`).catch((error) => {
        if (error.status !== 404) throw error;
      });
      if (place >= 0) this.runs.splice(place, 1, ...run ? [run] : []);
      if (!UNDER_WAY.includes(run?.state)) this.changed.delete(id);
    }
  }

  /** @returns {HTMLElement} How far it has come, or when it ended. */
  status() {
    const button = (label, onclick) => html("button", { type: "button", onclick }, label);
    const found = counted(this.runs.length, "run");
    if (this.endedAt) {
      const again = () => {
        this.restart();
        redraw();
      };
      return html("p", { class: "search-status" },
        html("span", null, `Found ${found}${this.next ? " so far" : ""}, `, moment(this.endedAt)),
        button("Search again", again));
    }
    const [newest, oldest] = this.span ?? [];
    const done = (newest - Number(this.next ?? newest)) / (newest - oldest) || 0;
    return html("p", { class: "search-status" },
      html("span", null, `Searching: ${found} so far`),
      html("progress", { value: done, "aria-label": "How far the search has come" }),
      button("Stop", () => { this.isStopped = true; }));
  }
}
