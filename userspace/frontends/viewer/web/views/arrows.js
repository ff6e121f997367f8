/** The arrows in the margin of the listing: branches, and waits. A click follows an arrow. */

import { shape } from "../dom.js";
import { ROW_HEIGHT } from "../list.js";
import { STALL_COLOUR, cssColour } from "../palette.js";
import { navigate, state } from "../state.js";
import { blamed } from "./waits.js";

/** @import { Waits } from "../routes.js" */

/**
 * An arrow, as the index of the line that it starts at and of the line that it points to.
 * @typedef {[number, number]} Arrow
 */

/** Arrows start and end at this x coordinate, in the margin left of the addresses. */
const TIP_X = 42;
const HEAD = "m-5 -3.5 l5 3.5 l-5 3.5";

/** Each kind runs in several columns from right to left, so that its arrows can be told apart. */
const WAIT_COLUMNS = [32, 28, 24];
const BRANCH_COLUMNS = [18, 14, 10, 6];

/**
 * Draws the arrows of the branches, and those between the chosen instruction and what it waited for
 * or what waited for it. The shortest run nearest to the code.
 * @param {Arrow[]} branches
 * @param {Waits} waits
 */
export function arrows(branches, { awaited, waits }) {
  const line = state.line ?? 0;
  /** @type {Arrow[]} */
  const ofWaits = [];
  for (const load of blamed(awaited)) {
    ofWaits.push([line, load.line]);
  }
  for (const wait of blamed(waits)) {
    ofWaits.push([wait.line, line]);
  }
  return shape(
    "svg",
    {},
    {},
    ...inColumns(branches, BRANCH_COLUMNS, "branch"),
    ...inColumns(ofWaits, WAIT_COLUMNS, "wait"),
  );
}

/**
 * @param {Arrow[]} list
 * @param {number[]} columns
 * @param {"branch" | "wait"} kind
 */
function inColumns(list, columns, kind) {
  /** @type {(arrow: Arrow) => number} */
  const length = ([from, to]) => Math.abs(from - to);
  const byLength = list.toSorted((a, b) => length(a) - length(b));
  return byLength.map((arrow, rank) =>
    arrowPath(arrow, columns[rank % columns.length], kind),
  );
}

/**
 * Draws an arrow that goes left from one line, along the margin, and back in at another line. A
 * click chooses its head, or its tail if the head is chosen already.
 * @param {Arrow} arrow
 * @param {number} x Where the arrow runs along the margin.
 * @param {"branch" | "wait"} kind
 */
function arrowPath([from, to], x, kind) {
  const fromY = (from + 0.5) * ROW_HEIGHT;
  const toY = (to + 0.5) * ROW_HEIGHT;
  const d = `M${TIP_X} ${fromY} H${x} V${toY} H${TIP_X} ${HEAD}`;
  const isChosen = from === state.line || to === state.line;
  const branchColour = isChosen ? "accent" : "faint";
  const stroke = cssColour(kind === "wait" ? STALL_COLOUR : branchColour);
  const arrow = shape(
    "g",
    {},
    {},
    shape("path", { d, class: "reach" }),
    shape("path", { d, class: kind }, { stroke }),
  );
  const line = to === state.line ? from : to;
  arrow.onclick = () => navigate({ line, file: null, pin: null });
  return arrow;
}
