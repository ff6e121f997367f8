/** Paints the arrows from the host's launches to their kernels and copies. Sizes are in pixels. */

import { canvasColour } from "../palette.js";
import { HEADING_HEIGHT } from "./layout.js";
import { freeXOf } from "./surface.js";

/** @import { Flow } from "../routes.js" */
/** @import { PlacedRow } from "./layout.js" */
/** @import { Surface } from "./surface.js" */

const HEAD_LENGTH = 7;
/** The angle between the shaft and each side of the head, in radians. */
const HEAD_ANGLE = 0.45;

/** The arrows that do not belong to the selected item are this faint. */
const OTHER_OPACITY = 0.4;

/**
 * Paints the arrows, those of the selected item over the others.
 * @param {Surface} surface
 * @param {PlacedRow[]} rows
 * @param {Flow[]} flows
 */
export function paintFlows(surface, rows, flows) {
  const { context } = surface;
  for (const isChosen of [false, true]) {
    context.beginPath();
    for (const flow of flows.filter((each) => each.is_chosen === isChosen)) {
      traceArrow(surface, rows, flow);
    }
    context.strokeStyle = canvasColour(isChosen ? "ink" : "faint").css;
    context.globalAlpha = isChosen ? 1 : OTHER_OPACITY;
    context.stroke();
  }
}

/**
 * Adds one arrow to the current path.
 * @param {Surface} surface
 * @param {PlacedRow[]} rows
 * @param {Flow} flow
 */
function traceArrow(surface, rows, flow) {
  const { context } = surface;
  const fromX = freeXOf(surface, flow.from);
  const fromY = middleOf(rows[flow.from_row]);
  const toX = freeXOf(surface, flow.to);
  const toY = middleOf(rows[flow.to_row]);
  context.moveTo(fromX, fromY);
  context.lineTo(toX, toY);

  const backwards = Math.atan2(fromY - toY, fromX - toX);
  for (const angle of [backwards - HEAD_ANGLE, backwards + HEAD_ANGLE]) {
    context.moveTo(toX, toY);
    context.lineTo(
      toX + HEAD_LENGTH * Math.cos(angle),
      toY + HEAD_LENGTH * Math.sin(angle),
    );
  }
}

/**
 * Returns the height of the middle of a row, or of the heading of a folded group.
 * @param {PlacedRow} placed
 */
function middleOf({ row, top, height }) {
  return row.is_folded ? top - HEADING_HEIGHT / 2 : top + height / 2;
}
