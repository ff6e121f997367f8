/**
 * The path from the whole run down to what is chosen: a step, a kernel, a call, that call's
 * thread trace, an instruction, and its line of source. Each of them is a link back up.
 */

import { ask, whenChanged } from "./api.js";
import { element, fill, make } from "./dom.js";
import { FORGET_KERNEL, FORGET_PART } from "./fields.js";
import { fileName, formatTimes } from "./format.js";
import { SELECT_NOTHING, link } from "./links.js";
import { partQuery, state } from "./state.js";
import { currentStatus } from "./status.js";
import { isViewOfTrace } from "./views/index.js";

/** @import { State } from "./fields.js" */
/** @import { Trail } from "./routes.js" */

/** @typedef {{text: string, changes: Partial<State>}} Crumb */

const IN_KERNELS = { view: "kernels", by: "kernel", item: "", filter: "" };
const IN_CODE = { view: "code", file: null, pin: null };

/** Brings the path in line with the state. */
export const updateTrail = whenChanged(
  () => {
    const { capture, run, view, kernel, call, line } = state;
    return [capture, run, view, kernel, call, line, partQuery()];
  },
  async () => {
    const { view, kernel, call, line } = state;
    const status = currentStatus();
    const inTrace = isViewOfTrace(view) && status.trace !== null;
    /** @type {Crumb[]} */
    const crumbs = [
      { text: status.name, changes: { ...SELECT_NOTHING, view: "summary" } },
    ];
    if (view !== "summary" && view !== "compare") {
      const request = { kernel, call, line, in_trace: inTrace };
      const trail = await ask("trail", request);
      crumbs.push(...crumbsOfPart(trail), ...crumbsOfKernel(trail));
      if (inTrace) {
        crumbs.push(...crumbsOfTrace(trail));
      }
    }
    fill(element("#trail"), ...crumbs.map(crumbElement));
  },
);

/**
 * Makes one link of the path.
 * @param {Crumb} crumb
 */
function crumbElement({ text, changes }) {
  const anchor = link(() => ({ finding: null, section: "", ...changes }), text);
  return make("li", { title: text }, anchor);
}

/**
 * Returns the step or the selected time, and the group of kernels.
 * @param {Trail} trail
 */
function crumbsOfPart(trail) {
  const { since, until, family, operator, scope } = state;
  const step = state.step ?? trail.step;
  const list = { ...IN_KERNELS, ...FORGET_KERNEL };
  /** @type {Crumb[]} */
  const crumbs = [];
  if (since !== null && until !== null) {
    const changes = { ...SELECT_NOTHING, view: "timeline", since, until };
    crumbs.push({ text: formatTimes(since, until), changes });
  } else if (step !== null) {
    const changes = { ...list, ...FORGET_PART, step };
    crumbs.push({ text: `Step ${step}`, changes });
  }
  const group = family || operator || scope;
  if (group) {
    crumbs.push({ text: group, changes: list });
  }
  return crumbs;
}

/**
 * Returns the kernel and its call.
 * @param {Trail} trail
 */
function crumbsOfKernel({ kernel, kernel_label: label, call_number: number }) {
  /** @type {Crumb[]} */
  const crumbs = [];
  if (kernel === null || label === null) {
    return crumbs;
  }
  const changes = { ...IN_KERNELS, kernel };
  crumbs.push({ text: label, changes: { ...changes, call: null } });
  if (number !== null) {
    crumbs.push({ text: `Call ${number}`, changes });
  }
  return crumbs;
}

/**
 * Returns the thread trace, the instruction and its line of source.
 * @param {Trail} trail
 */
function crumbsOfTrace({ instruction, source }) {
  const { runs, run, trace } = currentStatus();
  const kind = trace?.is_sampled ? "PC samples" : "Thread trace";
  /** @type {Crumb[]} */
  const crumbs = [
    {
      text: `${kind} ${runs[run]}`,
      changes: { ...IN_CODE, line: null, class: "", find: "" },
    },
  ];
  if (instruction !== null) {
    crumbs.push({ text: instruction, changes: IN_CODE });
  }
  if (source !== null) {
    crumbs.push({
      text: `${fileName(source.path)}:${source.line}`,
      changes: { ...IN_CODE, file: source.file, pin: source.line },
    });
  }
  return crumbs;
}
