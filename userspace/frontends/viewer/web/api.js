/** Calls the server's routes, and keeps track of whether the page is waiting for anything. */

import { state } from "./state.js";

/** @import { Routes, Target } from "./routes.js" */

let pendingJobs = 0;

/**
 * The functions that wait for the page to have nothing pending.
 * @type {(() => void)[]}
 */
const idleWaiters = [];

/**
 * Runs a job, and marks the page as busy until all such jobs are done. Screen readers and the
 * browser tests wait for that mark to clear.
 * @template Result
 * @param {() => Promise<Result>} job
 * @returns {Promise<Result>}
 */
export async function whileBusy(job) {
  pendingJobs += 1;
  document.body.ariaBusy = "true";
  try {
    return await job();
  } finally {
    pendingJobs -= 1;
    if (pendingJobs === 0) {
      document.body.ariaBusy = "false";
      for (const wake of idleWaiters.splice(0)) {
        wake();
      }
    }
  }
}

/**
 * Calls a function once all pending jobs are done.
 * @param {() => void} action
 */
export function whenIdle(action) {
  idleWaiters.push(action);
}

/**
 * Waits for some milliseconds.
 * @param {number} ms
 * @returns {Promise<void>}
 */
export function pause(ms) {
  return new Promise((resolve) => {
    setTimeout(resolve, ms);
  });
}

/**
 * Calls a route. The request is about the capture, run and wave of the state, unless it names
 * others. The types come from `routes.d.ts`, which is generated from the server's.
 * @template {keyof Routes} Route
 * @param {Route} route
 * @param {Partial<Target & Routes[Route]["request"]>} [request]
 * @returns {Promise<Routes[Route]["answer"]>}
 */
export function ask(route, request) {
  /** @type {Target} */
  const target = { capture: state.capture, run: state.run, wave: state.wave };
  const body = JSON.stringify({ ...target, ...request });
  return whileBusy(async () => {
    const response = await post(`api/${route}`, body);
    if (!response.ok) {
      throw new Error(await response.text());
    }
    return response.json();
  });
}

/**
 * Sends a request, and explains a failure to connect.
 * @param {string} path
 * @param {string} body
 */
async function post(path, body) {
  try {
    return await fetch(path, { method: "POST", body });
  } catch (cause) {
    throw new Error(
      "gpmu view has stopped; start it again, and open the address that it prints",
      { cause },
    );
  }
}

/**
 * Returns a function that starts `job`, but never twice at once. However many calls come while the
 * job runs, it then runs once more. So a fast pan does not queue up requests for stale ranges.
 * @param {() => Promise<void>} job
 * @returns {() => void}
 */
export function coalesce(job) {
  let isRunning = false;
  let isStale = false;

  /** Runs the job until no call has come in during a run. */
  async function catchUp() {
    isRunning = true;
    try {
      while (isStale) {
        isStale = false;
        await job();
      }
    } finally {
      isRunning = false;
    }
  }

  return () => {
    isStale = true;
    if (!isRunning) {
      whileBusy(catchUp);
    }
  };
}

/**
 * Returns a function that starts `job` whenever its inputs have changed. Until the job is done,
 * `stale` is dimmed, so that the figures of one choice are never read as those of the next.
 * @param {() => unknown[]} inputs
 * @param {() => Promise<void>} job
 * @param {HTMLElement} [stale]
 * @returns {() => void}
 */
export function whenChanged(inputs, job, stale) {
  let shownKey = "";
  return coalesce(async () => {
    const key = JSON.stringify(inputs());
    if (key === shownKey) {
      return;
    }
    shownKey = "";
    stale?.classList.add("stale");
    await job();
    shownKey = key;
    stale?.classList.remove("stale");
  });
}

/**
 * Returns a function that takes one step of a walk which needs the server. The steps that come
 * while the server is asked are added up, so that none is lost over a slow link.
 * @param {(steps: number) => Promise<void>} walk
 * @returns {(step: number) => void}
 */
export function stepper(walk) {
  let pending = 0;
  const catchUp = coalesce(async () => {
    const steps = pending;
    pending = 0;
    if (steps !== 0) {
      await walk(steps);
    }
  });
  return (step) => {
    pending += step;
    catchUp();
  };
}

/**
 * Returns a function that asks the server only when its inputs differ from those of the last time,
 * so that several parts of the page can share one answer.
 * @template Answer
 * @param {() => unknown[]} inputs
 * @param {() => Promise<Answer>} load
 * @returns {() => Promise<Answer>}
 */
export function shared(inputs, load) {
  /** @type {{key: string, answer: Promise<Answer>} | undefined} */
  let latest;
  return async () => {
    const key = JSON.stringify([state.capture, state.run, inputs()]);
    if (latest?.key !== key) {
      latest = { key, answer: load() };
    }
    try {
      return await latest.answer;
    } catch (error) {
      latest = undefined;
      throw error;
    }
  };
}
