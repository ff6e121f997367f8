/** The time axis of a timeline: which range it shows, and how it pans and zooms. */

import { clamp, formatDuration, formatNumber } from "../format.js";
import { adjust, state } from "../state.js";

/** @import { Status } from "../routes.js" */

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

export class TimeAxis {
  /**
   * The range of the whole capture.
   * @type {Range}
   */
  #whole;

  /**
   * Makes the axis of a thread trace or of a recording.
   * @param {Status} status
   * @param {Clock} clock
   */
  constructor(status, clock) {
    this.countsCycles = clock === "cycles";
    if (this.countsCycles) {
      const [from, to] = status.trace?.span ?? [0, 1];
      this.#whole = { from, to };
    } else {
      this.#whole = { from: 0, to: status.duration_ns ?? 1 };
    }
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
   * Shows a range, moved if necessary so that it lies inside the whole.
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    const whole = this.#whole;
    const length = Math.max(SHORTEST_RANGE, Math.round(to - from));
    if (length >= whole.to - whole.from) {
      this.showAll();
      return;
    }
    const start = Math.round(clamp(from, whole.from, whole.to - length));
    this.#setRange(start, start + length);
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
    adjust(this.countsCycles ? { from, to } : { start: from, end: to });
  }
}
