/**
 * The state that all views share: which view, wave, instruction and range of time are chosen.
 *
 * The fragment of the URL holds whatever differs from the defaults, so that a link, a reload and
 * the browser's history all restore it.
 */

/** @import { CostQuery } from "./routes.js" */

/**
 * @typedef {object} State
 * @property {string} view The name of the view that is open.
 * @property {number | null} capture The index of the capture. Null is the last.
 * @property {number | null} run The index of the run among the thread traces. Null is the largest.
 * @property {number | null} from The first cycle of a thread trace that is shown.
 * @property {number | null} to The cycle at which the shown range ends.
 * @property {number | null} start The first nanosecond of a recording that is shown.
 * @property {number | null} end The nanosecond at which the shown range ends.
 * @property {number} wave The index of the chosen wave.
 * @property {number | null} se The SE of the CU that the Global view shows in detail.
 * @property {number | null} cu The number of that CU.
 * @property {number | null} line The index of the chosen instruction in the listing.
 * @property {number | null} file The index of the source file that the user chose.
 * @property {number | null} pin The number of the pinned line in that file.
 * @property {string} mode How costs are summed. The values are listed in `costs.js`.
 * @property {number} iteration The number of the chosen iteration of a loop, from 0.
 * @property {string} stacking What the frames of the flame graph are.
 * @property {number} exposed 1 if the flame graph leaves out hidden cycles, and otherwise 0.
 * @property {string} definitions The text of the editor of derived counters.
 * @property {string} hide The names of the hidden plots, one on each line.
 * @property {string} heat The name of the counter in the heat map.
 * @property {string} kernel The name of the chosen kernel.
 */

/** @type {State} */
const DEFAULTS = {
  view: "summary",
  capture: null,
  run: null,
  from: null,
  to: null,
  start: null,
  end: null,
  wave: 0,
  se: null,
  cu: null,
  line: null,
  file: null,
  pin: null,
  mode: "sum",
  iteration: 0,
  stacking: "instruction",
  exposed: 0,
  definitions: "",
  hide: "",
  heat: "",
  kernel: "",
};

/**
 * The changes that forget all that belongs to one run. They go with every change of run.
 * @type {Partial<State>}
 */
export const FORGET_RUN = {
  from: null,
  to: null,
  wave: 0,
  se: null,
  cu: null,
  line: null,
  file: null,
  pin: null,
  iteration: 0,
};

/** A number in the URL has at most 15 digits, which a JavaScript number holds exactly. */
const WHOLE_NUMBER = /^\d{1,15}$/;

/** During a pan, the URL is rewritten only once the state has been still for this long. */
const URL_DELAY_MS = 150;

/** The current state. Change it only through `navigate` and `adjust`. */
export const state = readUrl();

let onChange = () => {};
let urlTimer = 0;

/**
 * Reads one field from the URL. A field is text if its default is, and otherwise a whole number.
 * @param {string | null} text
 * @param {string | number | null} fallback
 */
function parseField(text, fallback) {
  if (text === null) {
    return fallback;
  }
  if (typeof fallback === "string") {
    return text;
  }
  return WHOLE_NUMBER.test(text) ? Number(text) : fallback;
}

/**
 * Returns the state that the URL describes.
 * @returns {State}
 */
function readUrl() {
  const given = new URLSearchParams(location.hash.slice(1));
  const fields = Object.entries(DEFAULTS).map(([name, fallback]) => [
    name,
    parseField(given.get(name), fallback),
  ]);
  return Object.fromEntries(fields);
}

/** Returns the URL fragment that describes the state. */
function fragment() {
  const fields = new URLSearchParams();
  for (const [name, value] of Object.entries(state)) {
    if (value !== DEFAULTS[/** @type {keyof State} */ (name)]) {
      fields.set(name, String(value));
    }
  }
  return `#${fields}`;
}

/** Writes the state into the current entry of the browser's history. */
function replaceUrl() {
  clearTimeout(urlTimer);
  history.replaceState(null, "", fragment());
}

/**
 * Changes the state, as one step of the browser's history.
 * @param {Partial<State>} changes
 */
export function navigate(changes) {
  // An adjustment may not have reached the URL yet, and going back should restore it.
  replaceUrl();
  Object.assign(state, changes);
  history.pushState(null, "", fragment());
  onChange();
}

/**
 * Changes the state without a step in the history, as panning and typing do.
 * @param {Partial<State>} changes
 */
export function adjust(changes) {
  Object.assign(state, changes);
  clearTimeout(urlTimer);
  urlTimer = setTimeout(replaceUrl, URL_DELAY_MS);
  onChange();
}

/**
 * Sets the one function that is called after every change of the state.
 * @param {() => void} listener
 */
export function listen(listener) {
  onChange = listener;
  addEventListener("popstate", () => {
    clearTimeout(urlTimer);
    Object.assign(state, readUrl());
    listener();
  });
}

/** Returns the names of the plots that are hidden. */
export function hiddenPlots() {
  return state.hide.split("\n").filter(Boolean);
}

/**
 * Returns the fields that tell the server which costs the state's mode and range ask for.
 * @returns {Partial<CostQuery>}
 */
export function costQuery() {
  const [mode, scope] = state.mode.split("-");
  if (mode === "iteration") {
    return { one_wave: true, iteration: state.iteration };
  }
  return {
    mode: mode === "mean" || mode === "max" ? mode : "sum",
    one_wave: scope === "wave",
    from: state.from,
    to: state.to,
  };
}
