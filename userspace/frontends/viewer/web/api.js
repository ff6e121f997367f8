/** Calls the server's routes, and keeps track of whether the page is waiting for anything. */

import { element } from "./dom.js";
import { state } from "./state.js";

/** @import { Routes, Target } from "./routes.js" */

let pendingJobs = 0;

/**
 * Runs a job, and marks the page as busy until all such jobs are done. Screen readers and the
 * browser tests wait for that mark to clear.
 * @template Result
 * @param {() => Promise<Result>} job
 * @returns {Promise<Result>}
 */
async function whileBusy(job) {
  pendingJobs += 1;
  document.body.ariaBusy = "true";
  try {
    return await job();
  } finally {
    pendingJobs -= 1;
    document.body.ariaBusy = String(pendingJobs > 0);
  }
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
    element("#error").hidden = true;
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
