/** What the open capture and run have, and the mending of a state that asks for more than that. */

import { FORGET_CAPTURE, FORGET_RUN } from "./fields.js";
import { showNotice } from "./notice.js";
import { chosenGpus, correct, state } from "./state.js";

/** @import { State } from "./fields.js" */
/** @import { Status } from "./routes.js" */

/** @type {Status | undefined} */
let current;

/** Returns the status. There is one from before the first view is opened. */
export function currentStatus() {
  return /** @type {Status} */ (current);
}

/**
 * Makes a status the current one.
 * @param {Status} status
 */
export function setStatus(status) {
  current = status;
}

/**
 * Takes out of the state whatever the capture does not have, and tells the user. Returns whether
 * there was anything.
 * @param {Status} status
 */
export function mendState({ captures, runs, gpus, trace }) {
  /** @type {{what: string, index: number | null, count: number, changes: Partial<State>}[]} */
  const choices = [
    {
      what: "capture",
      index: state.capture,
      count: captures.length,
      changes: { ...FORGET_CAPTURE, capture: null },
    },
    {
      what: "run",
      index: state.run,
      count: runs.length,
      changes: { ...FORGET_RUN, run: null },
    },
    {
      what: "GPU",
      index: chosenGpus().find((gpu) => gpu >= gpus.length) ?? null,
      count: gpus.length,
      changes: { gpus: "" },
    },
    {
      what: "wave",
      index: state.wave || null,
      count: trace?.waves ?? 0,
      changes: { wave: 0 },
    },
    {
      what: "line",
      index: state.line,
      count: trace?.lines ?? 0,
      changes: { line: null },
    },
  ];
  for (const { what, index, count, changes } of choices) {
    if (index !== null && index >= count) {
      showNotice(
        `The address asks for ${what} ${index}, which does not exist, so that was ignored.`,
      );
      correct(changes);
      return true;
    }
  }
  return false;
}
