/** The keyboard shortcuts, and the dialog that lists them. */

import { div, element, fill, heading, make } from "./dom.js";
import { navigate, state } from "./state.js";

/** @import { TraceControls } from "./controls.js" */
/** @import { Timeline } from "./timeline/timeline.js" */
/** @import { ViewKind } from "./views/index.js" */

/**
 * The parts of the page that the keys act on.
 * @typedef {object} KeyTargets
 * @property {ViewKind[]} views The views in the order of their tabs.
 * @property {Timeline | undefined} timeline The timeline of the open view.
 * @property {TraceControls | undefined} controls
 * @property {() => void} switchTheme
 */

/** One press pans by this share of the range, or scales the range by this factor. */
const PAN_STEP = 0.15;
const ZOOM_STEP = 0.7;

const HELP = [
  ["A, D, or Shift and wheel", "Pan"],
  ["W, S, or wheel", "Zoom; over the labels the wheel scrolls"],
  ["Drag", "Measure"],
  ["Z", "Zoom to what was measured"],
  ["0", "Show everything"],
  ["Click", "Choose a wave and an instruction, or pin a line of source"],
  [", and .", "Previous and next iteration"],
  ["J and K", "Next and previous instruction"],
  ["/", "Search the instructions"],
  ["Alt and ← or →", "Back and forward"],
  ["1 to 9", "Choose a view"],
  ["T", "Light or dark"],
  ["?", "This list"],
];

/** Opens the dialog that lists the keys. A click anywhere closes it. */
export function showKeys() {
  const rows = [helpRow("th", ["Key", "Action"])];
  for (const texts of HELP) {
    rows.push(helpRow("td", texts));
  }
  const dialog = /** @type {HTMLDialogElement} */ (element("#keys"));
  fill(dialog, heading("Keys"), div("scroll", make("table", {}, ...rows)));
  dialog.onclick = () => dialog.close();
  dialog.showModal();
}

/**
 * Makes one row of the list of keys.
 * @param {"th" | "td"} tag
 * @param {string[]} texts
 */
function helpRow(tag, texts) {
  return make("tr", {}, ...texts.map((text) => make(tag, {}, text)));
}

/**
 * Does what a key stands for, unless the user is typing or it is one of the browser's shortcuts.
 * @param {KeyboardEvent} event
 * @param {KeyTargets} targets
 */
export function handleKey(event, targets) {
  const focused = /** @type {HTMLElement} */ (event.target);
  if (event.key === "Escape") {
    focused.blur?.();
  }
  // The page's links have no `href`, so the browser does not follow them on Enter.
  if (event.key === "Enter" && focused.matches("a, tr.link")) {
    focused.click();
  }
  const hasModifier = event.ctrlKey || event.altKey || event.metaKey;
  if (hasModifier || focused.matches("input:not([type=checkbox]), textarea")) {
    return;
  }
  const action = shortcuts(targets).get(event.key.toLowerCase());
  if (action) {
    event.preventDefault();
    action();
  }
}

/**
 * Returns the action of each key, by the key's name in lower case.
 * @param {KeyTargets} targets
 * @returns {Map<string, () => void>}
 */
function shortcuts({ views, timeline, controls, switchTheme }) {
  const line = state.line ?? 0;
  /** @type {Map<string, () => void>} */
  const actions = new Map([
    ["a", () => timeline?.axis.pan(-PAN_STEP)],
    ["d", () => timeline?.axis.pan(PAN_STEP)],
    ["w", () => timeline?.axis.zoom(ZOOM_STEP)],
    ["s", () => timeline?.axis.zoom(1 / ZOOM_STEP)],
    ["z", () => timeline?.zoomToMeasure()],
    ["0", () => timeline?.axis.showAll()],
    [",", () => controls?.stepIteration(-1)],
    [".", () => controls?.stepIteration(1)],
    ["j", () => navigate({ line: line + 1, pin: null })],
    ["k", () => navigate({ line: Math.max(1, line - 1), pin: null })],
    ["/", focusSearch],
    ["t", switchTheme],
    ["?", showKeys],
  ]);
  for (const [index, { name }] of views.entries()) {
    actions.set(String(index + 1), () => navigate({ view: name }));
  }
  return actions;
}

/** Moves the focus to the search box, if the open view has one. */
function focusSearch() {
  const search = document.querySelector("input[type=search]");
  if (search instanceof HTMLElement) {
    search.focus();
  }
}
