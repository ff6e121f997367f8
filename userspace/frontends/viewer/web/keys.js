/** The keyboard shortcuts, and the dialog that lists them. */

import { div, element, fill, heading, make } from "./dom.js";
import { clamp } from "./format.js";
import { hideNotice } from "./notice.js";
import { adjust, navigate, state } from "./state.js";
import { currentStatus } from "./status.js";
import { isViewOfTrace, opening } from "./views/index.js";

/** @import { TraceControls } from "./controls.js" */
/** @import { ViewKind } from "./views/index.js" */
/** @import { View } from "./views/view.js" */

/**
 * The parts of the page that the keys act on.
 * @typedef {object} KeyTargets
 * @property {ViewKind[]} views The views in the order of their tabs.
 * @property {View | undefined} view The open view.
 * @property {TraceControls | undefined} controls
 * @property {() => void} switchTheme
 */

/** One press pans by this share of the range, or scales the range by this factor. */
const PAN_STEP = 0.15;
const ZOOM_STEP = 0.7;

/** In these controls, a key is text or chooses an option. */
const TYPED_IN = "input:not([type=checkbox]), textarea, select";

const HELP = [
  ["A, D, or Shift and wheel", "Pan"],
  ["W, S, or wheel", "Zoom; over the labels the wheel scrolls"],
  ["Drag, or R", "Select a range, or the visible range; Escape drops it"],
  ["Z", "Zoom to the selection"],
  ["0", "Show everything"],
  ["Click", "Select a call, a wave or an instruction; pin a line of source"],
  ["↑ and ↓ in a timeline", "Choose a row; Enter clicks its middle"],
  ["← and → in a timeline", "Previous and next item of that row"],
  [", and .", "Previous and next iteration"],
  ["J and K", "Next and previous instruction"],
  ["/", "Search or filter; Enter and Shift+Enter step through the matches"],
  ["Tab, then the arrows", "Reach any link or control; move a pane's edge"],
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
  const hasModifier = event.ctrlKey || event.altKey || event.metaKey;
  if (hasModifier || document.querySelector("dialog[open]")) {
    return;
  }
  if (event.key === "Escape") {
    escape(focused, targets.view);
    return;
  }
  const action = shortcuts(targets).get(event.key.toLowerCase());
  if (action && !focused.matches(TYPED_IN)) {
    event.preventDefault();
    action();
  }
}

/**
 * Leaves a control, or else closes the notice, or else drops the selected range.
 * @param {HTMLElement} focused
 * @param {View | undefined} view
 */
function escape(focused, view) {
  if (document.querySelector(":popover-open")) {
    return;
  }
  if (focused.matches(TYPED_IN)) {
    focused.blur();
  } else if (!element("#notice").hidden) {
    hideNotice();
  } else {
    view?.timeline?.axis.select(null);
  }
}

/**
 * Returns the action of each key, by the key's name in lower case.
 * @param {KeyTargets} targets
 * @returns {Map<string, () => void>}
 */
function shortcuts({ views, view, controls, switchTheme }) {
  const timeline = view?.timeline;
  const axis = timeline?.axis;
  /** @type {Map<string, () => void>} */
  const actions = new Map([
    ["a", () => axis?.pan(-PAN_STEP)],
    ["d", () => axis?.pan(PAN_STEP)],
    ["w", () => axis?.zoom(ZOOM_STEP)],
    ["s", () => axis?.zoom(1 / ZOOM_STEP)],
    ["r", () => axis?.select(axis.range())],
    ["z", () => timeline?.zoomToSelection()],
    ["0", () => axis?.showAll()],
    ["/", focusSearch],
    ["t", switchTheme],
    ["?", showKeys],
  ]);
  if (isViewOfTrace(state.view)) {
    actions.set(",", () => controls?.stepIteration(-1));
    actions.set(".", () => controls?.stepIteration(1));
    actions.set("j", () => stepLine(1, view));
    actions.set("k", () => stepLine(-1, view));
  }
  for (const [index, kind] of views.entries()) {
    actions.set(String(index + 1), () => navigate(opening(kind)));
  }
  return actions;
}

/**
 * Chooses the next or the previous instruction. The first press chooses the one that the listing
 * has scrolled to. Line 0 is no instruction.
 * @param {number} step
 * @param {View | undefined} view
 */
function stepLine(step, view) {
  const lastLine = (currentStatus().trace?.lines ?? 1) - 1;
  const wanted = state.line === null ? view?.firstLine?.() : state.line + step;
  if (lastLine > 0) {
    adjust({ line: clamp(wanted ?? 1, 1, lastLine), file: null, pin: null });
  }
}

/** Moves the focus to the search box, if the open view has one. */
function focusSearch() {
  const search = document.querySelector("input[type=search]");
  if (search instanceof HTMLElement) {
    search.focus();
  }
}
