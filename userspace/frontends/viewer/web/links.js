/**
 * Links, and the change of the state that each of the server's destinations stands for.
 *
 * Every link is a real one, so that the keyboard reaches it and a middle click opens a new tab.
 */

import { make } from "./dom.js";
import {
  FORGET_KERNEL,
  FORGET_PART,
  FORGET_RUN,
  fragmentOf,
} from "./fields.js";
import { navigate, state } from "./state.js";
import { currentStatus } from "./status.js";

/** @import { Child } from "./dom.js" */
/** @import { State } from "./fields.js" */
/** @import { Destination, Item, LinkedText } from "./routes.js" */

/** These views describe a whole capture, so a link in them forgets any part that was chosen. */
const VIEWS_OF_THE_WHOLE = ["summary", "compare"];

/** The changes that select nothing on a recording's timeline. */
export const SELECT_NOTHING = { ...FORGET_PART, ...FORGET_KERNEL, item: "" };

/**
 * Makes a link that changes the state. The changes are worked out anew when they are needed.
 * @param {() => Partial<State>} changes
 * @param {...Child} children
 */
export function link(changes, ...children) {
  const anchor = make("a", { href: "#" }, ...children);
  const refresh = () => {
    anchor.href = fragmentOf({ ...state, ...changes() });
  };
  anchor.addEventListener("pointerenter", refresh);
  anchor.addEventListener("focus", refresh);
  anchor.onclick = (event) => {
    event.stopPropagation();
    if (!event.ctrlKey && !event.metaKey && !event.shiftKey) {
      event.preventDefault();
      navigate(changes());
    }
  };
  return anchor;
}

/**
 * Makes a link to a destination.
 * @param {Destination} destination
 * @param {...Child} children
 */
export function linkTo(destination, ...children) {
  return link(() => changesFor(destination), ...children);
}

/**
 * Makes a link of a text that leads somewhere, and returns any other as it is.
 * @param {LinkedText} piece
 */
export function linkedText({ text, link: destination }) {
  return destination ? linkTo(destination, text) : text;
}

/**
 * Returns the changes that show a destination.
 * @param {Destination} destination
 * @returns {Partial<State>}
 */
export function changesFor(destination) {
  /** @type {Partial<State>} */
  const changes = { finding: null, section: "" };
  if (VIEWS_OF_THE_WHOLE.includes(state.view)) {
    Object.assign(changes, SELECT_NOTHING, { gpus: "", filter: "" });
    Object.assign(changes, { mode: "sum", from: null, to: null });
  }
  return {
    ...changes,
    ...(inKernels(destination) ??
      inTimeline(destination) ??
      inThreadTrace(destination)),
  };
}

/**
 * Returns the changes for a destination in the view Kernels, or in the summary.
 * @param {Destination} to
 * @returns {Partial<State> | undefined}
 */
function inKernels(to) {
  const list = { ...FORGET_KERNEL, view: "kernels", by: "kernel", item: "" };
  const group = { ...list, filter: "", family: "", operator: "", scope: "" };
  switch (to.kind) {
    case "kernel":
      return {
        ...list,
        kernel: to.name,
        tab: to.tab ?? state.tab,
        gpu: to.gpu ?? state.gpu,
      };
    case "step":
      return { ...group, ...FORGET_PART, step: to.step };
    case "family":
    case "operator":
    case "scope":
      return { ...group, [to.kind]: to.name };
    case "gpu":
      return { ...group, gpus: onlyGpu(to.name) };
    case "table":
      return { view: "summary", section: to.id };
    default:
      return undefined;
  }
}

/**
 * Returns the changes for a destination that a recording's timeline can show.
 * @param {Destination} to
 * @returns {Partial<State> | undefined}
 */
function inTimeline(to) {
  const timeline = { ...SELECT_NOTHING, view: "timeline" };
  switch (to.kind) {
    case "call":
      return state.view === "timeline"
        ? selecting({ kind: "dispatch", index: to.call })
        : { view: "kernels", by: "kernel", call: to.call, item: "" };
    case "time":
      return {
        ...timeline,
        ...showingAround([to.from, to.to]),
        gpus: onlyGpu(to.gpu),
        since: to.from,
        until: to.to,
      };
    case "item":
      return { ...timeline, ...selecting(to.item) };
    case "search":
      return { ...timeline, search: to.name, start: null, end: null };
    default:
      return undefined;
  }
}

/**
 * Returns the changes for a destination in a thread trace.
 * @param {Destination} to
 * @returns {Partial<State> | undefined}
 */
function inThreadTrace(to) {
  const code = { view: "code", line: null, file: null, pin: null, class: "" };
  switch (to.kind) {
    case "trace": {
      const [from, end] = to.cycles ?? [null, null];
      return { ...opening(to.run), view: to.view, mode: "sum", from, to: end };
    }
    case "run_number":
      return { ...opening(currentStatus().runs.indexOf(to.number)), ...code };
    case "instruction":
      return { ...opening(to.run), ...code, line: to.line };
    case "address":
      return { ...opening(to.run), ...code, find: to.address };
    case "class": {
      // Without code, the waves' colours are all that shows a class.
      const view = currentStatus().trace?.has_code === false ? "unit" : "code";
      return { ...opening(to.run), ...code, view, class: to.name };
    }
    default:
      return undefined;
  }
}

/**
 * Returns the list of GPUs that has only the one with a name. A lone GPU needs no choosing.
 * @param {string} name
 */
function onlyGpu(name) {
  const { gpus } = currentStatus();
  return gpus.length > 1 ? String(gpus.indexOf(name)) : "";
}

/**
 * Returns the changes that open a run, which are none if it is open.
 * @param {number | null} run
 * @returns {Partial<State>}
 */
function opening(run) {
  if (run === null || run === currentStatus().run) {
    return {};
  }
  return { ...FORGET_RUN, run };
}

/**
 * Returns the changes that select an item of a recording's timeline.
 * @param {Item} item
 * @returns {Partial<State>}
 */
export function selecting({ kind, index }) {
  if (kind === "dispatch") {
    return { ...SELECT_NOTHING, call: index };
  }
  return { ...SELECT_NOTHING, item: `${kind}-${index}` };
}

/**
 * Returns the changes that put some nanoseconds in the middle third of a recording's timeline.
 * @param {[number, number]} span
 * @returns {Partial<State>}
 */
export function showingAround([from, to]) {
  const length = Math.max(to - from, 1);
  const [first, last] = currentStatus().timeline ?? [from, to];
  return {
    start: Math.max(first, from - length),
    end: Math.min(last, to + length),
  };
}
