/** Turns the pointer, the wheel and the keys over a timeline into what they mean. */

import { coalesce, stepper, whileBusy } from "../api.js";
import { hideTooltip, showTooltip } from "../tooltip.js";
import { LABELS_WIDTH } from "./surface.js";

/** @import { Spot, Timeline } from "./timeline.js" */

/**
 * What the rows of one view do.
 * @typedef {object} RowActions
 * @property {(spot: Spot) => Promise<string>} describe Returns the tooltip of a track.
 * @property {(spot: Spot) => Promise<void>} [choose] Reacts to a click.
 * @property {(spot: Spot, steps: number) => Promise<void>} [step] Selects a later or earlier item.
 */

/** A press that moves more pixels than this is a drag, and otherwise a click. */
const DRAG_THRESHOLD = 3;
const PRIMARY_BUTTON = 0;

/** Each pixel that the wheel scrolls scales the range by this factor. */
const ZOOM_PER_WHEEL_PIXEL = 1.002;

/** Some browsers report the wheel in lines, each of which counts as this many pixels. */
const PIXELS_PER_WHEEL_LINE = 30;

export class TimelineInput {
  #timeline;
  #actions;

  /**
   * The pointer's last move, while it is over the timeline.
   * @type {MouseEvent | null}
   */
  #pointer = null;

  /**
   * @param {Timeline} timeline
   * @param {RowActions} actions
   */
  constructor(timeline, actions) {
    this.#timeline = timeline;
    this.#actions = actions;
  }

  /**
   * Follows the pointer over a canvas.
   * @param {HTMLCanvasElement} canvas
   * @param {boolean} isInPage In a page that scrolls, the wheel zooms only with Ctrl.
   */
  listenToPointer(canvas, isInPage) {
    /** @type {(event: WheelEvent) => void} */
    const onWheel = (event) => {
      const scrolls = isInPage && !event.ctrlKey && !sidewaysDistance(event);
      if (!scrolls && event.offsetX >= LABELS_WIDTH) {
        this.#onWheel(event);
      }
    };
    canvas.addEventListener("wheel", onWheel, { passive: false });
    canvas.onpointerdown = (event) => this.#onPress(canvas, event);
    canvas.onmousemove = (event) => this.#onHover(event);
    canvas.onmouseleave = () => this.#onHover(null);
  }

  /**
   * Moves the keyboard's row with the up and down arrows, and acts on that row with the others.
   * @param {KeyboardEvent} event
   */
  onKey(event) {
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowUp: () => this.#timeline.moveCursor(-1),
      ArrowDown: () => this.#timeline.moveCursor(1),
      ArrowLeft: () => this.#step(-1),
      ArrowRight: () => this.#step(1),
      Enter: () => this.#choose(this.#timeline.cursorSpot()),
    };
    const isOnRows = event.target === event.currentTarget;
    if (isOnRows && !event.altKey && Object.hasOwn(actions, event.key)) {
      event.preventDefault();
      actions[event.key]();
    }
  }

  #step = stepper(async (steps) => {
    const spot = this.#timeline.cursorSpot();
    if (spot) {
      await this.#actions.step?.(spot, steps);
    }
  });

  /** @param {Spot | undefined} spot */
  #choose(spot) {
    if (spot) {
      whileBusy(async () => this.#actions.choose?.(spot));
    }
  }

  /** @param {WheelEvent} event */
  #onWheel(event) {
    event.preventDefault();
    const { axis } = this.#timeline;
    const sideways = sidewaysDistance(event);
    if (sideways !== 0) {
      axis.pan(sideways / this.#timeline.width());
      return;
    }
    const isInPixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL;
    const pixels = event.deltaY * (isInPixels ? 1 : PIXELS_PER_WHEEL_LINE);
    axis.zoom(ZOOM_PER_WHEEL_PIXEL ** pixels, this.#timeline.timeAt(event));
  }

  /**
   * Follows a press until its release. A drag selects a range, and a click chooses.
   * @param {HTMLCanvasElement} canvas
   * @param {PointerEvent} press
   */
  #onPress(canvas, press) {
    if (press.button !== PRIMARY_BUTTON) {
      return;
    }
    const timeline = this.#timeline;
    const start = Math.round(timeline.timeAt(press));
    /** @type {{from: number, to: number} | null} */
    let dragged = null;
    canvas.setPointerCapture(press.pointerId);
    canvas.onpointermove = (move) => {
      if (dragged || Math.abs(move.clientX - press.clientX) > DRAG_THRESHOLD) {
        const end = Math.round(timeline.timeAt(move));
        dragged = { from: Math.min(start, end), to: Math.max(start, end) };
        timeline.showDrag(dragged);
      }
    };
    canvas.onpointerup = (release) => {
      canvas.onpointermove = null;
      canvas.onpointerup = null;
      if (dragged) {
        timeline.axis.select(dragged.from < dragged.to ? dragged : null);
        timeline.showDrag(null);
      } else {
        const spot = timeline.spotAt(release);
        timeline.putCursorOn(spot);
        this.#choose(spot);
      }
    };
  }

  /** @param {MouseEvent | null} pointer Is null when the pointer has left. */
  #onHover(pointer) {
    this.#pointer = pointer;
    this.#updateTooltip();
  }

  /** Shows the item or the whole label under the pointer, unless a button is down. */
  #updateTooltip = coalesce(async () => {
    const pointer = this.#pointer;
    const spot = pointer && !pointer.buttons && this.#timeline.spotAt(pointer);
    let text = "";
    if (spot && pointer.offsetX < LABELS_WIDTH) {
      text = spot.row.label;
    } else if (spot) {
      text = spot.valueText ?? (await this.#actions.describe(spot));
    }
    // The pointer may have moved on, or left, while the server was asked.
    if (this.#pointer && text) {
      showTooltip(this.#pointer, text);
    } else {
      hideTooltip();
    }
  });
}

/**
 * Returns how far a turn of the wheel asks to pan, or 0 if it asks to zoom. Shift turns any turn
 * into a pan, and a touchpad can scroll sideways by itself.
 * @param {WheelEvent} event
 */
function sidewaysDistance({ shiftKey, deltaX, deltaY }) {
  if (shiftKey) {
    return deltaX + deltaY;
  }
  return Math.abs(deltaX) > Math.abs(deltaY) ? deltaX : 0;
}
