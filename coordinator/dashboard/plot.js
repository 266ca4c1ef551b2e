// Bar plots of the samples of /v1/stats/history.

import { html, svg } from "./dom.js";
import { card, duration } from "./parts.js";

const BAR_COUNT = 60;
const BAR_WIDTH = 10;
const PLOT_HEIGHT = 100;

/** @type {(values: number[]) => number} */
export const sum = (values) => values.reduce((total, value) => total + value, 0);
/** @type {(values: number[]) => number} */
export const highest = (values) => Math.max(0, ...values);

// The samples of each bar, oldest first. The newest bar ends at the newest sample.
function barsOf({ samples, interval_s }) {
  const perBar = Math.max(1, Math.ceil(samples.length / BAR_COUNT));
  const bars = Array.from({ length: BAR_COUNT }, (_, bar) => {
    const end = Math.max(0, samples.length - (BAR_COUNT - 1 - bar) * perBar);
    return samples.slice(Math.max(0, end - perBar), end);
  });
  return { bars, barMs: perBar * interval_s * 1000 };
}

function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [1, 2, 5, 10].map((step) => step * power).find((top) => top >= value);
}

/**
 * @param {string} title
 * @param {{samples: object[], interval_s: number}} history
 * @param {object} options
 * @param {{field: string, label: string, tone: string}[]} options.series From back to front.
 * @param {(values: number[]) => number} options.combine
 * @param {(value: number) => string} options.format
 * @param {boolean} [options.perBar]
 * @returns {HTMLElement}
 */
export function plot(title, history, { series, combine, format, perBar }) {
  const { bars, barMs } = barsOf(history);
  const valueOf = (samples, { field }) => combine(samples.map((sample) => sample[field]));
  const top = roundUp(highest(bars.flatMap((bar) => series.map((one) => valueOf(bar, one)))));
  const describe = (samples) =>
    series.map((one) => `${one.label} ${format(valueOf(samples, one))}`);

  const rectangle = (bar, height, tone) => svg("rect", {
    class: tone, x: bar * BAR_WIDTH + 1, width: BAR_WIDTH - 2, y: PLOT_HEIGHT - height, height,
  });
  const heightOf = (value) => value && Math.max(2, (PLOT_HEIGHT * value) / top);
  const columns = bars.map((samples, bar) => svg("g", null, samples.length > 0 && [
    svg("title", null,
      `${new Date(samples.at(-1).at).toLocaleTimeString()}: ${describe(samples).join(", ")}`),
    rectangle(bar, PLOT_HEIGHT, "column"),
    series.map((one) => rectangle(bar, heightOf(valueOf(samples, one)), one.tone)),
  ]));

  const totals = describe(history.samples);
  return card(title,
    html("p", { class: "legend" },
      series.map((one, index) => html("span", { class: one.tone }, totals[index]))),
    html("p", { class: "axis" }, `${format(top)}${perBar ? ` per ${duration(barMs)}` : ""}`),
    svg("svg", {
      class: "plot", role: "img", "aria-label": `${title}: ${totals.join(", ")}`,
      viewBox: `0 0 ${BAR_COUNT * BAR_WIDTH} ${PLOT_HEIGHT}`, preserveAspectRatio: "none",
    }, columns),
    html("p", { class: "axis" },
      html("span", null, `${duration(barMs * BAR_COUNT)} ago`), html("span", null, "now")));
}
