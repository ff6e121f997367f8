/** The time axis of a timeline: which range it shows and which it has selected, and its units. */

import { pause } from "../api.js";
import { clamp, formatDuration, formatNumber } from "../format.js";
import { SELECT_NOTHING } from "../links.js";
import { adjust, navigate, showingCycles, state } from "../state.js";

/**
 * A range of time, in the units of its axis.
 * @typedef {{from: number, to: number}} Range
 */

/**
 * What an axis counts. A thread trace has cycles, and a recording has nanoseconds. The state keeps
 * a range for each.
 * @typedef {"cycles" | "nanoseconds"} Clock
 */

/** The shortest range that can be zoomed to, in cycles or nanoseconds. */
const SHORTEST_RANGE = 16;

/** A pan or a zoom is over once the range has been still for this long. */
const REST_MS = 100;

let lastMoveTime = -Infinity;

/** Waits until no pan or zoom is under way. */
export async function untilAtRest() {
  while (performance.now() < lastMoveTime + REST_MS) {
    await pause(lastMoveTime + REST_MS - performance.now());
  }
}

export class TimeAxis {
  /**
   * The range of the whole capture.
   * @type {Range}
   */
  #whole;

  /**
   * Makes the axis of a thread trace or of a recording.
   * @param {Clock} clock
   * @param {[number, number]} whole The start and the end of the capture.
   */
  constructor(clock, [from, to]) {
    this.countsCycles = clock === "cycles";
    this.#whole = { from, to };
  }

  /**
   * Returns the range that the state asks for, or else the whole. It is never empty.
   * @returns {Range}
   */
  range() {
    const from = this.countsCycles ? state.from : state.start;
    const to = this.countsCycles ? state.to : state.end;
    if (from !== null && to !== null && from < to) {
      return { from, to };
    }
    const whole = this.#whole;
    return { from: whole.from, to: Math.max(whole.to, whole.from + 1) };
  }

  /**
   * Returns a range, moved if necessary so that it lies inside the whole. Null is the whole.
   * @param {number} from
   * @param {number} to
   * @returns {Range | null}
   */
  fit(from, to) {
    const whole = this.#whole;
    const length = Math.max(SHORTEST_RANGE, Math.round(to - from));
    if (length >= whole.to - whole.from) {
      return null;
    }
    const start = Math.round(clamp(from, whole.from, whole.to - length));
    return { from: start, to: start + length };
  }

  /**
   * Shows a range, as far as it lies inside the whole.
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    const range = this.fit(from, to);
    this.#setRange(range?.from ?? null, range?.to ?? null);
  }

  /** Shows the whole capture. */
  showAll() {
    this.#setRange(null, null);
  }

  /**
   * Scales the length of the range. A factor below 1 zooms in.
   * @param {number} factor
   * @param {number} [anchor] The time that stays where it is on screen. The default is the middle.
   */
  zoom(factor, anchor) {
    const { from, to } = this.range();
    const fixed = anchor ?? (from + to) / 2;
    const scale = Math.max(factor, SHORTEST_RANGE / (to - from));
    this.show(fixed - (fixed - from) * scale, fixed + (to - fixed) * scale);
  }

  /**
   * Moves the range by a share of its length. A negative share moves it to earlier times.
   * @param {number} share
   */
  pan(share) {
    const { from, to } = this.range();
    const distance = share * (to - from);
    this.show(from + distance, to + distance);
  }

  /**
   * Returns the selected range, if there is one.
   * @returns {Range | null}
   */
  selection() {
    const from = this.countsCycles ? state.first : state.since;
    const to = this.countsCycles ? state.last : state.until;
    return from !== null && to !== null && from < to ? { from, to } : null;
  }

  /**
   * Selects a range, or nothing. In a recording, that takes the place of any other selection.
   * @param {Range | null} range
   */
  select(range) {
    const from = range?.from ?? null;
    const to = range?.to ?? null;
    if (this.countsCycles) {
      navigate({ first: from, last: to });
    } else {
      navigate({ ...SELECT_NOTHING, finding: null, since: from, until: to });
    }
  }

  /** Returns the text at the left of the ruler. */
  title() {
    return this.countsCycles ? "cycles" : "time";
  }

  /**
   * Formats the time at a tick of the ruler.
   * @param {number} time
   * @param {number} step The distance between two ticks.
   */
  formatTick(time, step) {
    return this.countsCycles ? formatNumber(time) : formatDuration(time, step);
  }

  /**
   * Formats a length of time, with its unit.
   * @param {number} length
   */
  formatLength(length) {
    return this.countsCycles
      ? `${formatNumber(length)} cycles`
      : formatDuration(length);
  }

  /**
   * Writes a range into the fields of the state that belong to this axis.
   * @param {number | null} from
   * @param {number | null} to
   */
  #setRange(from, to) {
    lastMoveTime = performance.now();
    adjust(
      this.countsCycles ? showingCycles(from, to) : { start: from, end: to },
    );
  }
}
