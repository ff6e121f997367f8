/** Gives the rows of a timeline their heights. All sizes are in pixels. */

import { clamp } from "../format.js";

/** @import { Row } from "../routes.js" */

/**
 * A row with its place in the timeline.
 * @typedef {object} PlacedRow
 * @property {Row} row
 * @property {number} top
 * @property {number} height
 * @property {boolean} hasHeading Whether the row starts a group, whose heading is above `top`.
 */

/** The height of a group's heading. */
export const HEADING_HEIGHT = 20;

const MIN_PLOT_HEIGHT = 30;
const MIN_TRACK_HEIGHT = 14;
const BOTTOM_MARGIN = 4;

/** Rows grow to at most this multiple of their least height, however much room there is. */
const MAX_STRETCH = 2.5;

/** A track grows no further than this, since it holds only one line of text. */
const MAX_TRACK_HEIGHT = 24;

/** The multiple for a timeline that takes its height from its rows. */
const NATURAL_STRETCH = 1.4;

/**
 * Places the rows, and returns them with their total height.
 * @param {Row[]} rows
 * @param {number} room The height that the rows should grow to fill, or 0 if there is none.
 */
export function layOut(rows, room) {
  const stretch = room ? stretchToFill(rows, room) : NATURAL_STRETCH;
  /** @type {PlacedRow[]} */
  const placed = [];
  let bottom = 0;
  for (const [index, row] of rows.entries()) {
    const hasHeading = startsGroup(rows, index);
    const top = hasHeading ? bottom + HEADING_HEIGHT : bottom;
    const stretched = Math.floor(minHeight(row) * stretch);
    const height = Math.min(
      stretched,
      row.values ? Infinity : MAX_TRACK_HEIGHT,
    );
    placed.push({ row, top, height, hasHeading });
    bottom = top + height;
  }
  return { placed, height: bottom + BOTTOM_MARGIN };
}

/**
 * Returns the multiple of their least heights at which the rows come nearest to filling the room.
 * @param {Row[]} rows
 * @param {number} room
 */
function stretchToFill(rows, room) {
  let fixed = BOTTOM_MARGIN;
  let stretchable = 0;
  for (const [index, row] of rows.entries()) {
    if (startsGroup(rows, index)) {
      fixed += HEADING_HEIGHT;
    }
    stretchable += minHeight(row);
  }
  return clamp((room - fixed) / (stretchable || 1), 1, MAX_STRETCH);
}

/**
 * Returns whether a row is the first of its group.
 * @param {Row[]} rows
 * @param {number} index
 */
function startsGroup(rows, index) {
  return rows[index].group !== rows[index - 1]?.group;
}

/**
 * Returns the least height of a row. That of a folded group has only its heading.
 * @param {Row} row
 */
function minHeight(row) {
  if (row.is_folded) {
    return 0;
  }
  return row.values ? MIN_PLOT_HEIGHT : MIN_TRACK_HEIGHT;
}

/**
 * Returns the index of the first row that reaches into some heights, and of the row after the last.
 * @param {PlacedRow[]} rows
 * @param {number} top
 * @param {number} bottom
 * @returns {[number, number]}
 */
export function rowsBetween(rows, top, bottom) {
  const above = rows.filter((placed) => placed.top + placed.height < top);
  const begun = rows.filter((placed) => placed.top <= bottom);
  return [above.length, begun.length];
}
