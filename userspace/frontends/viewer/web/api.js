/** Asking the server. */

import { find } from "./dom.js";
import { state } from "./state.js";

/**
 * @typedef {object} Status
 * @property {number} [progress] set while it loads
 * @property {string} name
 * @property {string[]} captures
 * @property {number[]} runs
 * @property {number} run
 * @property {boolean} simulated
 * @property {[string, string][]} facts
 * @property {{span: [number, number], has_code: boolean, has_source: boolean, has_waves: boolean, has_lifetimes: boolean, has_counters: boolean, is_sampled: boolean} | null} trace
 * @property {number | null} duration_ns
 * @property {boolean} has_kernels
 */

/** @typedef {{hits: number, latency: number | null, stall: number | null, idle: number | null, hidden: number | null, samples?: Record<string, number>}} Figures */

/** What is on screen. It is updated whenever the state changes. @typedef {{element: HTMLElement, update: () => void, timeline?: import("./timeline.js").Timeline}} View */

let pending = 0;

/** The page is marked as busy until all its jobs are done. @template T @param {() => Promise<T>} job @returns {Promise<T>} */
export async function busy(job) {
  document.body.ariaBusy = `${++pending > 0}`;
  try {
    return await job();
  } finally {
    document.body.ariaBusy = `${--pending > 0}`;
  }
}

/** @param {string} route @param {object} [query] @returns {Promise<any>} */
export function ask(route, query) {
  return busy(async () => {
    const body = JSON.stringify({
      capture: state.capture,
      run: state.run,
      wave: state.wave,
      ...query,
    });
    const response = await fetch(`api/${route}`, {
      method: "POST",
      body,
    }).catch(() => {
      throw new Error(
        "gpmu view has stopped; start it again, and open the address that it prints",
      );
    });
    if (!response.ok) throw new Error(await response.text());
    find("#trouble").hidden = true;
    return response.json();
  });
}

/**
 * Makes a job run one at a time. Of the calls that come meanwhile, only the last one counts.
 * @param {() => Promise<void>} job
 */
export function latest(job) {
  let [isRunning, isStale] = [false, false];
  return () => {
    isStale = true;
    if (isRunning) return;
    isRunning = true;
    busy(async () => {
      try {
        while (isStale) {
          isStale = false;
          await job();
        }
      } finally {
        isRunning = false;
      }
    });
  };
}
