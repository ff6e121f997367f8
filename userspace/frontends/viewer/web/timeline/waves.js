/** The timelines of a thread trace, in which a click chooses a wave, an instruction or a CU. */

import { ask } from "../api.js";
import { formatNumber } from "../format.js";
import { changesFor } from "../links.js";
import { adjust, navigate, showingCycles, state } from "../state.js";
import { TimeAxis } from "./axis.js";
import { Timeline } from "./timeline.js";

/** @import { Status } from "../routes.js" */
/** @import { Spot, TimelineOptions } from "./timeline.js" */

/**
 * Makes a timeline that counts cycles.
 * @param {Status} status
 * @param {Pick<TimelineOptions, "load" | "sizing" | "isInPage">} options
 */
export function traceTimeline(status, options) {
  return new Timeline({
    ...options,
    axis: new TimeAxis("cycles", status.trace?.span ?? [0, 1]),
    inputs: () => [
      state.wave,
      state.se,
      state.cu,
      state.definitions,
      state.hide,
    ],
    actions: { describe, choose, step },
  });
}

/**
 * Makes the timeline of the chosen wave, which goes above a view that has no timeline of its own. A
 * trace without waves has none.
 * @param {Status} status
 */
export function waveTimeline(status) {
  if (!status.trace?.has_waves) {
    return undefined;
  }
  return traceTimeline(status, {
    load: (viewport) => ask("rows/wave", viewport),
  });
}

/**
 * Asks for the wave and the instruction at a spot, if its row is a wave slot of a traced CU.
 * @param {Spot} spot
 */
async function occupantAt({ row, time }) {
  const [se, cu, simd, slot] = row.place;
  return slot === null ? null : ask("event", { se, cu, simd, slot, time });
}

/** @param {Spot} spot */
function spanAt({ row, time }) {
  return row.spans.find(({ from, to }) => from <= time && time <= to);
}

/**
 * Describes the instruction or the span at a spot. Where there are too many to tell apart, that is
 * what the pixel's colour stands for.
 * @param {Spot} spot
 */
async function describe(spot) {
  const occupant = await occupantAt(spot);
  if (!occupant?.event) {
    return describeSpan(spot);
  }
  const { text, time, duration, stall } = occupant.event;
  const cycles = `${formatNumber(duration)} cycles, of which ${formatNumber(stall)} stalled`;
  return `${text}\n${cycles}, from ${formatNumber(time)}; wave ${occupant.id}`;
}

/**
 * Describes a spot without asking the server.
 * @param {Spot} spot
 */
export async function describeSpan(spot) {
  const span = spanAt(spot);
  if (span) {
    return `${span.text}\n${formatNumber(span.to - span.from)} cycles`;
  }
  if (spot.meaning) {
    return `${spot.meaning}\nZoom in to tell single waves apart.`;
  }
  return spot.row.colours.trim() ? "Zoom in to tell these apart." : "";
}

/**
 * Chooses the wave and the instruction at a spot, or follows its link, or else chooses its CU.
 * @param {Spot} spot
 */
async function choose(spot) {
  const destination = spanAt(spot)?.link;
  const occupant = await occupantAt(spot);
  const [se, cu] = spot.row.place;
  if (destination) {
    navigate(changesFor(destination));
  } else if (occupant) {
    // Line 0 stands for an unknown instruction, which leaves the choice as it is.
    const line = occupant.event?.line || state.line;
    const { wave } = occupant;
    navigate({ wave, line, se: null, cu: null, file: null, pin: null });
  } else if (cu !== null) {
    // A traced CU is chosen through one of its waves, which the other views follow.
    const found = await ask("wave", { wave: null, se, cu, time: spot.time });
    const isTraced = found?.wave.se === se && found.wave.cu === cu;
    navigate(
      isTraced ? { wave: found.wave.wave, se: null, cu: null } : { se, cu },
    );
  }
}

/**
 * Moves the range along a row by some of its spans, and chooses the instruction that is then in the
 * middle. The spans are there once the row is zoomed in far enough.
 * @param {Spot} spot
 * @param {number} steps
 */
async function step(spot, steps) {
  const { spans } = spot.row;
  const current = spans.findLastIndex(({ from }) => from <= spot.time);
  const span = spans[current + steps];
  if (!span || state.from === null || state.to === null) {
    return;
  }
  const time = (span.from + span.to) / 2;
  const distance = Math.max(Math.ceil(time - spot.time), -state.from);
  adjust({
    ...showingCycles(state.from + distance, state.to + distance),
    line: span.line || state.line,
  });
}
