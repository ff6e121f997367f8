/** The timeline of a recording, in which a click selects a call, a copy, a scope or a step. */

import { ask } from "../api.js";
import { SELECT_NOTHING, selecting } from "../links.js";
import { navigate, selectedItem } from "../state.js";
import { TimeAxis } from "./axis.js";
import { Timeline } from "./timeline.js";

/** @import { State } from "../fields.js" */
/** @import { Picked, Status } from "../routes.js" */
/** @import { Spot, TimelineOptions } from "./timeline.js" */

/** A click finds an item that is up to this many pixels away, since most are narrower than one. */
const REACH_PIXELS = 3;

/** An item that the user steps to is zoomed in on, if it takes a smaller share of the range. */
const MIN_SHARE = 0.004;

/** Such an item then takes this share, which leaves its neighbours in sight. */
const ZOOMED_SHARE = 0.1;

/**
 * Makes a timeline that counts nanoseconds.
 * @param {Status} status
 * @param {Pick<TimelineOptions, "load" | "inputs" | "sizing" | "isInPage">} options
 */
export function recordingTimeline(status, options) {
  const axis = new TimeAxis("nanoseconds", status.timeline ?? [0, 1]);
  /** @type {(spot: Spot, steps: number) => Promise<void>} */
  const step = async ({ row: { track }, time }, steps) => {
    const request = { track, time, steps, selected: selectedItem() };
    const picked = track && (await ask("pick", request));
    if (picked) {
      navigate({ ...selectingPicked(picked), ...revealing(axis, picked.span) });
    }
  };
  return new Timeline({
    ...options,
    axis,
    actions: { describe, choose, step },
  });
}

/**
 * Asks for the item at a spot.
 * @param {Spot} spot
 */
async function pickAt({ row: { track }, time, timePerPixel }) {
  const within = REACH_PIXELS * timePerPixel;
  return track ? ask("pick", { track, time, within }) : null;
}

/** @param {Spot} spot */
async function describe(spot) {
  const picked = await pickAt(spot);
  return picked ? `${picked.label}\n${picked.length}` : "";
}

/**
 * Selects the item at a spot, or else nothing.
 * @param {Spot} spot
 */
async function choose(spot) {
  const picked = await pickAt(spot);
  navigate(picked ? selectingPicked(picked) : SELECT_NOTHING);
}

/**
 * Returns the changes that select an item in the view Timeline, with its kernel or its step.
 * @param {Picked} picked
 * @returns {Partial<State>}
 */
export function selectingPicked({ item, kernel, step }) {
  return { ...selecting(item), view: "timeline", kernel: kernel ?? "", step };
}

/**
 * Returns the changes that bring some nanoseconds into sight. The zoom stays, if it suits them.
 * @param {TimeAxis} axis
 * @param {[number, number]} span
 * @returns {Partial<State>}
 */
export function revealing(axis, [from, to]) {
  const shown = axis.range();
  const share = (to - from) / (shown.to - shown.from);
  const isInSight = shown.from <= from && to <= shown.to;
  if (isInSight && share >= MIN_SHARE) {
    return {};
  }
  let length = shown.to - shown.from;
  if (share < MIN_SHARE || share > 1) {
    length = Math.max(to - from, 1) / ZOOMED_SHARE;
  }
  const range = axis.fit((from + to - length) / 2, (from + to + length) / 2);
  return { start: range?.from ?? null, end: range?.to ?? null };
}
