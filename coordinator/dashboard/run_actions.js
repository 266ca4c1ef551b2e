// The buttons that steer one run, or all that a list stands for.

import { actionButton } from "./actions.js";
import { send } from "./client.js";
import { actions, capitalised, counted, fullTime } from "./parts.js";

// More runs than this may take longer than an ordinary command is given.
const QUICK_BULK_RUNS = 1000;

const COMMANDS = {
  pending: ["cancel"],
  running: ["cancel"],
  waiting: ["retry", "cancel"],
  held: ["release", "cancel"],
  failed: ["retry", "replay", "cancel"],
  succeeded: ["replay"],
  cancelled: ["replay"],
};

const DONE = { retry: "retried", replay: "replayed", release: "released", cancel: "cancelled" };

const WARNINGS = {
  cancel: "The steps that remain will not run.",
  replay: "Every step will run again, as a new delivery.",
};

// A run that waits for a time of its own choosing, or for a digest to fill, has nothing to retry.
function isDueRetry({ wake_at: wakeAt, steps }) {
  return steps.some(({ state, error }) => state === "waiting" && (error || !wakeAt));
}

/**
 * @param {object} run
 * @param {object} [options]
 * @param {boolean} [options.brief] Leaves out Replay, as lists do.
 * @param {(id: string) => void} [options.onChange]
 * @returns {HTMLElement}
 */
export function runButtons(run, { brief, onChange } = {}) {
  const commands = COMMANDS[run.state].filter((command) => !(brief && command === "replay") &&
    !(command === "retry" && run.state === "waiting" && !isDueRetry(run)));
  return actions(commands.map((command) => actionButton(capitalised(command), {
    subject: `run ${run.id}`,
    primary: !WARNINGS[command],
    ask: () => WARNINGS[command] && {
      text: `${capitalised(command)} run ${run.id} of ${run.workflow}?`, detail: WARNINGS[command],
    },
    async run() {
      onChange?.(run.id);
      await send("POST", `v1/runs/${run.id}/${command}`);
      return `Run ${run.id} was ${DONE[command]}.`;
    },
  })));
}

function scopeText({ workflow, since, until }) {
  return [
    `of ${workflow ?? "all workflows"}`,
    since && `from ${fullTime(since)}`,
    until && `before ${fullTime(until)}`,
  ].filter(Boolean).join(", ");
}

// It takes the runs that the question counted, and none that were created since.
function bulkButton(command, query) {
  const path = `v1/runs/${command}`;
  let counting;
  return actionButton(`${capitalised(command)} all`, {
    async ask() {
      counting = await send("POST", path, { query: { ...query, dry_run: true } });
      const which = `${counted(counting.runs, `${query.state} run`)} ${scopeText(query)}`;
      return counting.runs === 0 ? `There are ${which}.`
        : { text: `${capitalised(command)} ${which}?`, detail: WARNINGS[command] };
    },
    async run() {
      const { changed, skipped, reasons = [] } = await send("POST", path, {
        query: { ...query, through: counting.through }, slow: counting.runs > QUICK_BULK_RUNS,
      });
      const others = reasons.reduce((left, { count }) => left - count, skipped);
      return {
        text: `${counted(changed, "run")} ${DONE[command]}.`,
        hint: reasons.find(({ hint }) => hint)?.hint,
        skipped: others > 0 ? [...reasons, { count: others, reason: "other reasons" }] : reasons,
      };
    },
  });
}

/**
 * @param {{workflow?: string, state?: string, since?: string, until?: string}} filter
 * @returns {HTMLElement | false}
 */
export function bulkButtons({ workflow, state, since, until }) {
  return ["failed", "held", "waiting", "pending"].includes(state) &&
    actions(COMMANDS[state].filter((command) => command !== "replay")
      .map((command) => bulkButton(command, { workflow, state, since, until })));
}
