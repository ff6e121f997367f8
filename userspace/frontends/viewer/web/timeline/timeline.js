/**
 * A timeline: rows over time, which the user can zoom, pan, measure and click.
 *
 * The page never holds a capture's events. On each change of the range it asks the server for rows
 * that fit its pixels. All sizes here are in pixels.
 */

import { ask, coalesce } from "../api.js";
import { div, fill, hideTooltip, make, showTooltip, span } from "../dom.js";
import { clamp, formatNumber } from "../format.js";
import { LETTER_COLOURS, swatch } from "../palette.js";
import { navigate, state } from "../state.js";
import { TimeAxis } from "./axis.js";
import { layOut } from "./layout.js";
import { paintRows } from "./paint.js";
import {
  RULER_HEIGHT,
  labelMeasured,
  paintRuler,
  shadeMeasured,
} from "./ruler.js";
import { LABELS_WIDTH, prepareSurface } from "./surface.js";

/** @import { EventDetails, Row, Status, TimelineRows, Viewport } from "../routes.js" */
/** @import { Clock, Range } from "./axis.js" */
/** @import { PlacedRow } from "./layout.js" */

/**
 * How tall a timeline is. With `rows`, it is as tall as its rows. With `fill`, it takes all the
 * room that there is. With `share`, it does too, but leaves to its neighbours what its rows cannot
 * use.
 * @typedef {"rows" | "fill" | "share"} Sizing
 */

/**
 * @typedef {object} TimelineOptions
 * @property {(viewport: Viewport) => Promise<TimelineRows>} load Asks the server for the rows.
 * @property {Clock} [clock] The default is `cycles`.
 * @property {Sizing} [sizing] The default is `rows`.
 */

const RIGHT_MARGIN = 8;

/** A narrower timeline is not drawn. It is usually one that is not on the page yet. */
const MIN_WIDTH = 50;

/**
 * The height of the borders, and the least that is set aside for them, the ruler and the legend.
 */
const BORDERS_HEIGHT = 2;
const MIN_FRAME_HEIGHT = 60;

/** A press that moves further than this is a drag, and otherwise a click. */
const DRAG_THRESHOLD = 3;
const PRIMARY_BUTTON = 0;

/** Each pixel that the wheel scrolls scales the range by this factor. */
const ZOOM_PER_WHEEL_PIXEL = 1.002;

/** Some browsers report the wheel in lines, each of which counts as this many pixels. */
const PIXELS_PER_WHEEL_LINE = 30;

export class Timeline {
  #ruler = make("canvas");
  /** The canvas is only as tall as the screen, and stays there while the rows scroll. */
  #canvas = make("canvas", { css: { position: "sticky", top: "0" } });
  /** An element as tall as all the rows, which gives the scroll bar its length. */
  #content = div("", this.#canvas);
  #scroller = div("rows", this.#content);
  #legend = div("legend");

  #load;
  #sizing;
  /** Whether a row of a wave slot can be asked for its instructions. */
  #hasEvents;

  /**
   * What is painted. During a pan it lags behind the state, until the server has answered. `key`
   * tells whether the rows are still those that the state asks for.
   * @type {{key: string, rows: PlacedRow[], range: Range, width: number}}
   */
  #shown = { key: "", rows: [], range: { from: 0, to: 1 }, width: 1 };
  #legendKey = "";

  /**
   * The range that the user has dragged over.
   * @type {Range | null}
   */
  #measured = null;

  /**
   * The pointer's last move, while it is over the timeline.
   * @type {MouseEvent | null}
   */
  #pointer = null;

  /**
   * Makes a timeline, which draws itself once it is on the page.
   * @param {Status} status
   * @param {TimelineOptions} options
   */
  constructor(status, { load, clock = "cycles", sizing = "rows" }) {
    this.axis = new TimeAxis(status, clock);
    this.#load = load;
    this.#sizing = sizing;
    this.#hasEvents = clock === "cycles" && Boolean(status.trace?.has_waves);
    this.element = div(
      sizing === "rows" ? "timeline" : "timeline fills",
      this.#ruler,
      this.#scroller,
      this.#legend,
    );

    new ResizeObserver(this.update).observe(this.#scroller);
    this.#scroller.onscroll = () => this.#paint();
    for (const canvas of [this.#ruler, this.#canvas]) {
      canvas.addEventListener("wheel", (event) => this.#onWheel(event), {
        passive: false,
      });
      canvas.onpointerdown = (event) => this.#onPress(canvas, event);
      canvas.onmousemove = (event) => this.#onHover(event);
      canvas.onmouseleave = () => this.#onHover(null);
    }
  }

  /** Paints the timeline, and first asks for new rows if the state or the size needs them. */
  update = coalesce(async () => {
    const range = this.axis.range();
    const width = this.#scroller.clientWidth - LABELS_WIDTH - RIGHT_MARGIN;
    if (width < MIN_WIDTH) {
      return;
    }
    const key = JSON.stringify([range, width, this.#room(), rowInputs()]);
    if (key === this.#shown.key) {
      this.#paint();
      return;
    }
    const started = performance.now();
    const answer = await this.#load({ from: range.from, to: range.to, width });
    this.#showLegend(answer);
    this.#shown = { key, rows: this.#placeRows(answer.rows), range, width };
    this.#paint();

    // The benchmark listens for this event, whose detail is the milliseconds that the update took.
    const detail = performance.now() - started;
    const drawn = new CustomEvent("drawn", { bubbles: true, detail });
    this.element.dispatchEvent(drawn);
  });

  /** Shows the range that the user has dragged over, if there is one. */
  zoomToMeasure() {
    const measured = this.#measured;
    this.#measured = null;
    if (measured) {
      this.axis.show(measured.from, measured.to);
    }
  }

  /** Returns the height that the rows should fill, or 0 if they set the height themselves. */
  #room() {
    return this.#sizing === "rows" ? 0 : this.#scroller.clientHeight;
  }

  /**
   * Fills the legend, if it has changed.
   * @param {TimelineRows} answer
   */
  #showLegend({ legend, note }) {
    const key = JSON.stringify([legend, note]);
    if (key === this.#legendKey) {
      return;
    }
    this.#legendKey = key;
    const swatches = legend.map(([letter, text]) =>
      swatch(LETTER_COLOURS[letter], text),
    );
    fill(this.#legend, ...swatches, note && span("", note));
  }

  /**
   * Gives the rows their heights, and sizes the timeline for them.
   * @param {Row[]} rows
   */
  #placeRows(rows) {
    if (this.#sizing === "share" && rows.length > 0) {
      const frame =
        this.#ruler.offsetHeight + this.#legend.offsetHeight + BORDERS_HEIGHT;
      const tallestRows = layOut(rows, Infinity).height;
      const maxHeight = tallestRows + Math.max(frame, MIN_FRAME_HEIGHT);
      this.element.style.maxHeight = `${maxHeight}px`;
    }
    const { placed, height } = layOut(rows, this.#room());
    this.#content.style.height = `${height}px`;
    return placed;
  }

  /** Paints the ruler, the rows that are on screen, and the measured range. */
  #paint() {
    const { rows, range, width } = this.#shown;
    const { clientHeight, scrollTop } = this.#scroller;
    const height = Math.min(clientHeight, this.#content.offsetHeight);
    const ruler = prepareSurface(this.#ruler, range, width, RULER_HEIGHT);
    const body = prepareSurface(this.#canvas, range, width, height);
    paintRuler(ruler, this.axis);
    paintRows(body, rows, scrollTop);

    const measured = this.#measured;
    if (!measured) {
      this.#ruler.ariaLabel = null;
      return;
    }
    const length = this.axis.formatLength(measured.to - measured.from);
    this.#ruler.ariaLabel = length;
    shadeMeasured(body, measured);
    labelMeasured(ruler, measured, `${length} · Z zooms in`);
  }

  /**
   * Returns the time under the pointer.
   * @param {MouseEvent} pointer
   * @param {Range} [range] The default is the range that is painted.
   */
  #timeAt(pointer, { from, to } = this.#shown.range) {
    const left = this.#canvas.getBoundingClientRect().left + LABELS_WIDTH;
    const share = clamp((pointer.clientX - left) / this.#shown.width, 0, 1);
    return from + share * (to - from);
  }

  /**
   * Returns the row under the pointer, if there is one.
   * @param {MouseEvent} pointer
   */
  #rowAt(pointer) {
    if (pointer.target !== this.#canvas) {
      return undefined;
    }
    const y = pointer.clientY - this.#content.getBoundingClientRect().top;
    const placed = this.#shown.rows.find(
      ({ top, height }) => top <= y && y < top + height,
    );
    return placed?.row;
  }

  /**
   * Asks for the wave and the instruction at a time, if the row is a wave slot of the traced CU.
   * @param {Row} row
   * @param {number} time
   */
  async #occupantAt(row, time) {
    const [se, cu, simd, slot] = row.place;
    if (!this.#hasEvents || slot === null) {
      return null;
    }
    return ask("event", { se, cu, simd, slot, time });
  }

  /**
   * Pans or zooms. Over the labels, the wheel is left to scroll the rows.
   * @param {WheelEvent} event
   */
  #onWheel(event) {
    if (event.offsetX < LABELS_WIDTH) {
      return;
    }
    event.preventDefault();
    const sideways = sidewaysDistance(event);
    if (sideways !== 0) {
      this.axis.pan(sideways / this.#shown.width);
      return;
    }
    const isInPixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL;
    const pixels = event.deltaY * (isInPixels ? 1 : PIXELS_PER_WHEEL_LINE);
    const anchor = this.#timeAt(event, this.axis.range());
    this.axis.zoom(ZOOM_PER_WHEEL_PIXEL ** pixels, anchor);
  }

  /**
   * Follows a press until its release. A drag measures, and a click chooses.
   * @param {HTMLCanvasElement} canvas
   * @param {PointerEvent} press
   */
  #onPress(canvas, press) {
    if (press.button !== PRIMARY_BUTTON) {
      return;
    }
    canvas.setPointerCapture(press.pointerId);
    this.#measured = null;
    canvas.onpointermove = (move) => this.#onDrag(press, move);
    canvas.onpointerup = (release) => {
      canvas.onpointermove = null;
      canvas.onpointerup = null;
      this.#paint();
      if (!this.#measured) {
        this.#onClick(release);
      }
    };
  }

  /**
   * Measures from where the button was pressed to where the pointer is.
   * @param {PointerEvent} press
   * @param {PointerEvent} move
   */
  #onDrag(press, move) {
    const hasMoved = Math.abs(move.clientX - press.clientX) > DRAG_THRESHOLD;
    if (this.#measured || hasMoved) {
      const start = Math.round(this.#timeAt(press));
      const end = Math.round(this.#timeAt(move));
      this.#measured = { from: Math.min(start, end), to: Math.max(start, end) };
    }
    this.#paint();
  }

  /**
   * Chooses the wave and the instruction under the pointer, or else the CU.
   * @param {MouseEvent} click
   */
  async #onClick(click) {
    const row = this.#rowAt(click);
    if (!row) {
      return;
    }
    const occupant = await this.#occupantAt(row, this.#timeAt(click));
    const [se, cu] = row.place;
    if (occupant) {
      // Line 0 stands for an unknown instruction, which leaves the choice as it is.
      const line = occupant.event?.line || state.line;
      navigate({ wave: occupant.wave, line, pin: null });
    } else if (cu !== null) {
      navigate({ se, cu });
    }
  }

  /**
   * Notes where the pointer is, and has the tooltip follow it.
   * @param {MouseEvent | null} pointer Is null when the pointer has left.
   */
  #onHover(pointer) {
    this.#pointer = pointer;
    this.#updateTooltip();
  }

  /** Shows what is under the pointer, unless it is over the labels or a button is down. */
  #updateTooltip = coalesce(async () => {
    const pointer = this.#pointer;
    let text = "";
    if (pointer && !pointer.buttons && pointer.offsetX >= LABELS_WIDTH) {
      text = await this.#describe(pointer);
    }
    // The pointer may have moved on, or left, while the server was asked.
    if (this.#pointer && text) {
      showTooltip(this.#pointer, text);
    } else {
      hideTooltip();
    }
  });

  /**
   * Describes the instruction, the plot's value or the span under the pointer.
   * @param {MouseEvent} pointer
   */
  async #describe(pointer) {
    const row = this.#rowAt(pointer);
    if (!row) {
      return "";
    }
    const time = this.#timeAt(pointer);
    const occupant = await this.#occupantAt(row, time);
    if (occupant?.event) {
      return this.#describeEvent(occupant.event, occupant.id);
    }
    if (row.values) {
      const { from, to } = this.#shown.range;
      const share = (time - from) / (to - from);
      const value = row.values[Math.floor(share * row.values.length)];
      return `${row.label}: ${formatNumber(value)}`;
    }
    const under = row.spans.find(({ from, to }) => from <= time && time <= to);
    if (under) {
      return `${under.text}\n${this.axis.formatLength(under.to - under.from)}`;
    }
    return "";
  }

  /**
   * Describes one execution of an instruction.
   * @param {EventDetails} event
   * @param {number} waveId
   */
  #describeEvent({ text, time, duration, stall }, waveId) {
    const length = this.axis.formatLength(duration);
    const stalled = `of which ${formatNumber(stall)} stalled`;
    return `${text}\n${length}, ${stalled}, from ${formatNumber(time)}; wave ${waveId}`;
  }
}

/** Returns the parts of the state, besides the range, that the rows of any timeline depend on. */
function rowInputs() {
  return [state.wave, state.se, state.cu, state.definitions, state.hide];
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
