/**
 * The state that all views share, and its history. `fields.js` lists what it holds.
 *
 * The fragment of the URL holds all of it, so that a link, a reload and the browser's Back button
 * each restore it.
 */

import { entriesOf, fragmentOf, parseFragment } from "./fields.js";
import { showNotice } from "./notice.js";

/** @import { State } from "./fields.js" */
/** @import { CostQuery, Item, ItemKind, PartRequest } from "./routes.js" */

/** During a pan, the URL is rewritten only once the state has been still for this long. */
const URL_DELAY_MS = 150;

/** Adjustments of the same fields are one step of the history, unless a longer pause parts them. */
const GESTURE_PAUSE_MS = 700;

/** @type {ItemKind[]} */
const KINDS_OF_ITEM = ["step", "scope", "host_call", "copy"];

/** A GPU's index has at most this many digits, so that it fits the server's 16 bits. */
const GPU_INDEX = /^\d{1,4}$/;

/** The current state. Change it only through `navigate`, `adjust` and `correct`. */
export const state = readUrl();

let onChange = () => {};
let urlTimer = 0;

/** The fields that were last adjusted, and when. */
let gesture = { fields: "", time: 0 };

/** Returns the state that the URL describes. */
function readUrl() {
  const { fields, unreadable } = parseFragment(location.hash);
  if (unreadable.length > 0) {
    showNotice(`The address cannot have ${unreadable.join(" or ")}.`);
  }
  return fields;
}

/** Writes the state into the current entry of the history, with how far the page is scrolled. */
function replaceUrl() {
  clearTimeout(urlTimer);
  const scrollTop = document.querySelector("main > .page")?.scrollTop;
  history.replaceState({ scrollTop }, "", fragmentOf(state));
}

/**
 * Changes the state, as one step of the browser's history.
 * @param {Partial<State>} changes
 */
export function navigate(changes) {
  const fragment = fragmentOf({ ...state, ...changes });
  gesture = { fields: "", time: 0 };
  if (fragment === fragmentOf(state)) {
    return;
  }
  // An adjustment may not have reached the URL yet, and going back should restore it.
  replaceUrl();
  Object.assign(state, changes);
  history.pushState(null, "", fragment);
  onChange();
}

/**
 * Changes the state as a part of a gesture, such as a zoom or the typing of a word. The whole
 * gesture is one step of the history.
 * @param {Partial<State>} changes
 */
export function adjust(changes) {
  const fields = Object.keys(changes).join();
  const time = performance.now();
  if (fields === gesture.fields && time - gesture.time < GESTURE_PAUSE_MS) {
    correct(changes);
  } else {
    const before = fragmentOf(state);
    navigate(changes);
    if (fragmentOf(state) === before) {
      return;
    }
  }
  gesture = { fields, time };
}

/**
 * Changes the state without a step in the history. This is for what follows from the user's move,
 * and is not a move itself.
 * @param {Partial<State>} changes
 */
export function correct(changes) {
  Object.assign(state, changes);
  clearTimeout(urlTimer);
  urlTimer = setTimeout(replaceUrl, URL_DELAY_MS);
  onChange();
}

/**
 * Sets the functions that are called after every change of the state, and after a move through the
 * history.
 * @param {() => void} listener
 * @param {(scrollTop: number) => void} onReturn Gets how far the page was scrolled at that entry.
 */
export function listen(listener, onReturn) {
  onChange = listener;
  addEventListener("popstate", (event) => {
    clearTimeout(urlTimer);
    gesture = { fields: "", time: 0 };
    Object.assign(state, readUrl());
    listener();
    onReturn(event.state?.scrollTop ?? 0);
  });
}

/** Returns the indices of the chosen GPUs. Without any, all are chosen. */
export function chosenGpus() {
  const entries = entriesOf(state.gpus);
  return entries.filter((entry) => GPU_INDEX.test(entry)).map(Number);
}

/**
 * Returns the fields that tell the server which part of the capture is chosen.
 * @returns {PartRequest}
 */
export function partQuery() {
  const { since, until, step, family, operator, scope } = state;
  return { since, until, step, gpus: chosenGpus(), family, operator, scope };
}

/**
 * Returns the item that is selected on a recording's timeline.
 * @returns {Item | null}
 */
export function selectedItem() {
  const [, name, digits] = state.item.match(/^(\w+)-(\d{1,9})$/) ?? [];
  const kind = KINDS_OF_ITEM.find((known) => known === name);
  if (kind) {
    return { kind, index: Number(digits) };
  }
  return state.call === null ? null : { kind: "dispatch", index: state.call };
}

/**
 * Returns the fields that tell the server which costs the state's mode and range ask for. An
 * iteration is the chosen wave in the range, which `controls.js` keeps on that iteration.
 * @returns {Partial<CostQuery>}
 */
export function costQuery() {
  const [mode, scope] = state.mode.split("-");
  return {
    mode: mode === "mean" || mode === "max" ? mode : "sum",
    one_wave: scope === "wave" || mode === "iteration",
    from: state.from,
    to: state.to,
  };
}

/**
 * Returns the changes that show some cycles of a thread trace, or all of them. The figures then no
 * longer are those of an iteration.
 * @param {number | null} from
 * @param {number | null} to
 * @returns {Partial<State>}
 */
export function showingCycles(from, to) {
  return {
    from,
    to,
    mode: state.mode === "iteration" ? "sum-wave" : state.mode,
  };
}
