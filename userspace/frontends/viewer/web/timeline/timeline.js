/**
 * A timeline: rows over time, which the user can zoom, pan, fold, select in and click.
 *
 * The page never holds a capture's events. On each change of the range it asks the server for the
 * rows that are on screen, drawn to fit its pixels. All sizes here are in pixels.
 */

import { coalesce } from "../api.js";
import { div, fill, make } from "../dom.js";
import { entriesOf } from "../fields.js";
import { clamp, formatNumber } from "../format.js";
import { state } from "../state.js";
import { groupHeading, legendEntries } from "./frame.js";
import { TimelineInput } from "./input.js";
import { HEADING_HEIGHT, layOut, rowsBetween } from "./layout.js";
import { paintRows } from "./paint.js";
import { withUnit } from "./plot.js";
import {
  RULER_HEIGHT,
  labelSelection,
  paintRuler,
  shadeSelection,
} from "./ruler.js";
import { LABELS_WIDTH, prepareSurface } from "./surface.js";

/** @import { Row, TimelineRows, Viewport } from "../routes.js" */
/** @import { Range, TimeAxis } from "./axis.js" */
/** @import { RowActions } from "./input.js" */
/** @import { Picture } from "./paint.js" */

/**
 * @typedef {object} TimelineOptions
 * @property {TimeAxis} axis
 * @property {(viewport: Viewport) => Promise<TimelineRows>} load Asks the server for the rows.
 * @property {() => unknown[]} inputs Returns all that the rows depend on, besides the viewport.
 * @property {RowActions} actions
 * @property {"rows" | "fill" | "share"} [sizing] A timeline is as tall as its rows by default. With
 *   `fill` it takes all the room, and with `share` as much of that as its rows can use.
 * @property {boolean} [isInPage] Whether the timeline is in a page that scrolls.
 */

/**
 * A time in a row.
 * @typedef {object} Spot
 * @property {Row} row
 * @property {number} time
 * @property {number} timePerPixel
 * @property {string} [valueText] For a plot, its value at that time.
 * @property {string} [meaning] For a track, what the legend says of its colour at that time.
 */

const RIGHT_MARGIN = 8;

/** A narrower timeline is not drawn. It is usually one that is not on the page yet. */
const MIN_WIDTH = 50;

/** The rows up to this far above and below the screen are drawn too, for a short scroll. */
const SPARE_HEIGHT = 100;

/** This many rows are drawn before their heights are known. */
const FIRST_ROWS = 80;

/** If an answer takes longer than this, the old picture is moved to where it now belongs. */
const PATIENCE_MS = 40;

export class Timeline {
  /** The ruler has its height before it is painted, since the rows take what it leaves. */
  #ruler = make("canvas", { css: { height: `${RULER_HEIGHT}px` } });
  /** The canvas is only as tall as the screen, and stays there while the rows scroll. */
  #canvas = make("canvas", { css: { position: "sticky", top: "0" } });
  #headings = div("");
  /** An element as tall as all the rows, which gives the scroll bar its length. */
  #content = div("", this.#canvas, this.#headings);
  #scroller = div("rows", this.#content);
  #legend = div("legend");
  #note = make("span", { className: "note", role: "status" });

  #options;
  #fills;

  /** @type {Picture} */
  #picture = { rows: [], flows: [], range: { from: 0, to: 1 } };
  /** @type {TimelineRows["legend"]} */
  #colourMeanings = [];
  /** The indices of the first row that has pixels, and of the row after the last. */
  #drawnRows = [0, 0];
  #hasGaps = false;

  /** These tell whether the picture, the headings, the legend and the outline are up to date. */
  #keys = { picture: "", headings: "", legend: "", chosen: "" };

  /** The index of the row that the keyboard is on. */
  #cursor = -1;
  /** @type {Range | null} */
  #dragged = null;

  /**
   * Makes a timeline, which draws itself once it is on the page.
   * @param {TimelineOptions} options
   */
  constructor(options) {
    this.#options = options;
    this.axis = options.axis;
    this.#fills = (options.sizing ?? "rows") !== "rows";
    this.element = div(
      this.#fills ? "timeline fills" : "timeline",
      this.#ruler,
      this.#scroller,
      div("foot", this.#legend, this.#note),
    );
    const input = new TimelineInput(this, options.actions);
    input.listenToPointer(this.#ruler, Boolean(options.isInPage));
    input.listenToPointer(this.#canvas, Boolean(options.isInPage));

    const scroller = this.#scroller;
    scroller.tabIndex = 0;
    scroller.ariaLabel = "Timeline; the arrow keys and Enter select in it";
    scroller.onkeydown = (event) => input.onKey(event);
    scroller.onblur = () => this.#paint();
    scroller.onscroll = () => {
      this.#paint();
      this.update();
    };
    new ResizeObserver(this.update).observe(scroller);
  }

  /** Returns the width that the range takes up. */
  width() {
    return this.#scroller.clientWidth - LABELS_WIDTH - RIGHT_MARGIN;
  }

  /** Paints the timeline, and first asks for new rows if the state or the screen needs them. */
  update = coalesce(async () => {
    const range = this.axis.range();
    const width = this.width();
    if (width < MIN_WIDTH) {
      return;
    }
    const folded = entriesOf(state.fold);
    const unfolded = entriesOf(state.unfold);
    const inputs = [range, width, folded, unfolded, this.#options.inputs()];
    const key = JSON.stringify(inputs);
    if (key === this.#keys.picture && this.#hasRowsOnScreen()) {
      this.#place(this.#picture.rows.map(({ row }) => row));
      this.#paint();
      return;
    }
    const started = performance.now();
    const visible = this.#rowsNearScreen();
    const viewport = { ...range, width, visible, folded, unfolded };
    const impatience = setInterval(() => this.#paint(), PATIENCE_MS);
    try {
      this.#show(await this.#options.load(viewport), range);
    } finally {
      clearInterval(impatience);
    }
    this.#keys.picture = key;
    this.#drawnRows = visible;
    this.#paint();
    if (!this.#hasRowsOnScreen()) {
      this.update();
    }

    // The benchmark listens for this event, whose detail is the milliseconds that the update took.
    const detail = performance.now() - started;
    const drawn = new CustomEvent("drawn", { bubbles: true, detail });
    this.element.dispatchEvent(drawn);
  });

  /**
   * Returns the rows to have drawn. Those past the last row are asked for too, since an unfolded
   * group may put some there.
   * @returns {[number, number]}
   */
  #rowsNearScreen() {
    const { rows } = this.#picture;
    const { scrollTop, clientHeight } = this.#scroller;
    const bottom = scrollTop + clientHeight + SPARE_HEIGHT;
    const [first, end] = rowsBetween(rows, scrollTop - SPARE_HEIGHT, bottom);
    return [first, end === rows.length ? end + FIRST_ROWS : end];
  }

  /** Returns whether every row on screen has its pixels. */
  #hasRowsOnScreen() {
    const { scrollTop, clientHeight } = this.#scroller;
    const { rows } = this.#picture;
    const [first, end] = rowsBetween(rows, scrollTop, scrollTop + clientHeight);
    const [firstDrawn, endDrawn] = this.#drawnRows;
    return first >= end || (firstDrawn <= first && end <= endDrawn);
  }

  /**
   * Takes over an answer, and scrolls to its outlined row if that is another than before.
   * @param {TimelineRows} answer
   * @param {Range} range
   */
  #show(answer, range) {
    this.#hasGaps ||= answer.rows.some(({ values }) => values?.includes(null));
    const legendKey = JSON.stringify([answer.legend, this.#hasGaps]);
    if (legendKey !== this.#keys.legend) {
      this.#keys.legend = legendKey;
      this.#colourMeanings = answer.legend;
      fill(this.#legend, ...legendEntries(answer, this.#hasGaps));
    }
    if (this.#note.textContent !== (answer.note ?? "")) {
      this.#note.textContent = answer.note;
    }
    this.#picture = { rows: [], flows: answer.flows, range };
    this.#place(answer.rows);

    const chosen = answer.rows.findIndex((row) => row.chosen);
    const { group, label, track } = answer.rows[chosen] ?? {};
    const chosenKey = JSON.stringify([group, label, track]);
    if (chosenKey !== this.#keys.chosen && chosen >= 0) {
      this.#cursor = chosen;
      this.#scrollToCursor();
    }
    this.#keys.chosen = chosenKey;
  }

  /**
   * Gives the rows their heights, and the groups their headings.
   * @param {Row[]} rows
   */
  #place(rows) {
    if (this.#options.sizing === "share") {
      const frame = this.element.offsetHeight - this.#scroller.offsetHeight;
      const tallest = layOut(rows, Infinity).height;
      this.element.style.maxHeight = `${frame + tallest}px`;
    }
    const room = this.#fills ? this.#scroller.clientHeight : 0;
    const { placed, height } = layOut(rows, room);
    this.#picture.rows = placed;
    const firsts = placed.filter(({ hasHeading }) => hasHeading);
    const places = firsts.map(({ row, top }) => [
      row.group,
      row.is_folded,
      top,
    ]);
    const key = JSON.stringify([places, height]);
    if (key !== this.#keys.headings) {
      this.#keys.headings = key;
      this.#content.style.height = `${height}px`;
      fill(this.#headings, ...firsts.map(groupHeading));
    }
  }

  /** Paints the ruler, the rows that are on screen, and the selected range. */
  #paint() {
    const range = this.axis.range();
    const width = this.width();
    if (width < MIN_WIDTH) {
      return;
    }
    const { clientHeight, scrollTop } = this.#scroller;
    const height = Math.min(clientHeight, this.#content.offsetHeight);
    const hasKeyboard = this.#scroller.matches(":focus-visible");
    const cursor = hasKeyboard ? this.#picture.rows[this.#cursor] : undefined;
    const ruler = prepareSurface(this.#ruler, range, width, RULER_HEIGHT);
    const body = prepareSurface(this.#canvas, range, width, height);
    paintRuler(ruler, this.axis);
    paintRows(body, this.#picture, scrollTop, cursor);

    const selected = this.#dragged ?? this.axis.selection();
    const length =
      selected && this.axis.formatLength(selected.to - selected.from);
    this.#ruler.ariaLabel = length;
    if (selected) {
      shadeSelection(body, selected);
      labelSelection(ruler, selected, `${length} · Z zooms in`);
    }
  }

  /**
   * Shows the range that is being dragged over, or none.
   * @param {Range | null} range
   */
  showDrag(range) {
    this.#dragged = range;
    this.#paint();
  }

  /** Shows the selected range, or else the outlined item or wave with some room around it. */
  zoomToSelection() {
    const selected = this.axis.selection();
    const outlined = this.#picture.rows.findLast(({ row }) => row.chosen);
    if (selected) {
      this.axis.show(selected.from, selected.to);
    } else if (outlined?.row.chosen) {
      const [from, to] = outlined.row.chosen;
      const margin = (to - from) / 4;
      this.axis.show(from - margin, to + margin);
    }
  }

  /**
   * Returns the time under the pointer.
   * @param {MouseEvent} pointer
   */
  timeAt(pointer) {
    const { from, to } = this.axis.range();
    const left = this.#canvas.getBoundingClientRect().left + LABELS_WIDTH;
    const share = clamp((pointer.clientX - left) / this.width(), 0, 1);
    return from + share * (to - from);
  }

  /**
   * Returns what is under the pointer, if it is over a row.
   * @param {MouseEvent} pointer
   */
  spotAt(pointer) {
    const y = pointer.clientY - this.#content.getBoundingClientRect().top;
    const placed = this.#picture.rows.find(
      ({ top, height }) => top <= y && y < top + height,
    );
    const isOverRows = pointer.target === this.#canvas;
    return placed && isOverRows
      ? this.#spot(placed.row, this.timeAt(pointer))
      : undefined;
  }

  /** Returns the middle of the row that the keyboard is on. */
  cursorSpot() {
    const { from, to } = this.axis.range();
    const placed = this.#picture.rows[this.#cursor];
    return placed && this.#spot(placed.row, (from + to) / 2);
  }

  /**
   * @param {Row} row
   * @param {number} time
   * @returns {Spot}
   */
  #spot(row, time) {
    const { from, to } = this.#picture.range;
    const share = (time - from) / (to - from);
    const spot = { row, time, timePerPixel: (to - from) / this.width() };
    if (row.values) {
      const value = row.values[Math.floor(share * row.values.length)] ?? null;
      const text =
        value === null
          ? "not measured, or not defined"
          : withUnit(formatNumber(value), row.unit);
      return { ...spot, valueText: `${row.label}: ${text}` };
    }
    const letter = row.colours[Math.floor(share * row.colours.length)];
    const entry = this.#colourMeanings.find(([known]) => known === letter);
    return { ...spot, meaning: entry?.[1] };
  }

  /**
   * Has the keyboard go on from the row of a click.
   * @param {Spot | undefined} spot
   */
  putCursorOn(spot) {
    const { rows } = this.#picture;
    this.#cursor = rows.findIndex(({ row }) => row === spot?.row);
  }

  /**
   * Moves the keyboard to the next or the previous row that is not folded away.
   * @param {number} step
   */
  moveCursor(step) {
    const { rows } = this.#picture;
    let next = this.#cursor + step;
    while (rows[next]?.row.is_folded) {
      next += step;
    }
    if (rows[next]) {
      this.#cursor = next;
      this.#scrollToCursor();
      this.#paint();
    }
  }

  /** Scrolls as little as it takes to show the keyboard's row, with a heading's room around it. */
  #scrollToCursor() {
    const { top, height } = this.#picture.rows[this.#cursor];
    const scroller = this.#scroller;
    const least = top + height + HEADING_HEIGHT - scroller.clientHeight;
    scroller.scrollTop = clamp(scroller.scrollTop, least, top - HEADING_HEIGHT);
  }
}
