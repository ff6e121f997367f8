/** Rows over time, which zoom, pan and measure. The server draws up what fits their pixels. */

import { ask, latest } from "./api.js";
import { div, fill, make, span, tip } from "./dom.js";
import { duration, number } from "./format.js";
import {
  LEFT,
  layOut,
  paintMeasure,
  paintRows,
  paintRuler,
  prepare,
} from "./paint.js";
import { swatch } from "./palette.js";
import { adjust, go, hiddenPlots, state } from "./state.js";

const RULER = 22;
/** The shortest range, in cycles or nanoseconds. */
const CLOSEST = 16;

export class Timeline {
  ruler = make("canvas");
  canvas = make("canvas", { css: { position: "sticky", top: "0" } });
  tall = div("", this.canvas);
  scroller = div("rows", this.tall);
  legend = div("legend");
  /** @type {import("./paint.js").Placed[]} */ placed = [];
  /** The range that the rows are of. @type {[number, number]} */ shown = [
    0, 1,
  ];
  /** @type {[number, number] | null} */ measure = null;
  /** @type {MouseEvent | null} */ pointer = null;
  width = 1;

  /**
   * @param {import("./api.js").Status} status
   * @param {string} route
   * @param {{fills?: boolean, shares?: boolean, query?: object}} [options] whether it takes all the room that there
   *   is, whether it leaves what its rows cannot use, and more to ask
   */
  constructor(
    status,
    route,
    { fills = false, shares = false, query = {} } = {},
  ) {
    this.isCycles = route !== "recording";
    this.whole = this.isCycles
      ? (status.trace?.span ?? [0, 1])
      : [0, status.duration_ns ?? 1];
    this.hasWaves = this.isCycles && status.trace?.has_waves;
    this.element = div(
      fills ? "timeline fills" : "timeline",
      this.ruler,
      this.scroller,
      this.legend,
    );
    let asked = "";
    this.update = latest(async () => {
      const [[from, to], width] = [
        this.range(),
        this.scroller.clientWidth - LEFT - 8,
      ];
      if (width < 50) return;
      const question = {
        from,
        to,
        width,
        se: state.se,
        cu: state.cu,
        definitions: state.definitions,
        hide: hiddenPlots(),
        ...query,
      };
      const key = JSON.stringify([
        question,
        state.wave,
        fills && this.scroller.clientHeight,
      ]);
      if (key === asked) return this.paint();
      const started = performance.now();
      /** @type {{rows: import("./paint.js").Row[], legend: [string, string][], note: string | null}} */
      const { rows, legend, note } = await ask(`rows/${route}`, question);
      const told = JSON.stringify([legend, note]);
      if (told !== this.legend.dataset.told)
        fill(
          this.legend,
          ...legend.map(([name, text]) => swatch(name, text)),
          note && span("", note),
        );
      this.legend.dataset.told = told;
      const around = this.ruler.offsetHeight + this.legend.offsetHeight + 2;
      if (shares && rows.length)
        this.element.style.maxHeight = `${layOut(rows, Infinity).height + Math.max(around, 60)}px`;
      const { placed, height } = layOut(
        rows,
        fills ? this.scroller.clientHeight : 0,
      );
      this.tall.style.height = `${height}px`;
      [asked, this.placed, this.shown, this.width] = [
        key,
        placed,
        [from, to],
        width,
      ];
      this.paint();
      this.element.dispatchEvent(
        new CustomEvent("drawn", {
          bubbles: true,
          detail: performance.now() - started,
        }),
      );
    });
    new ResizeObserver(this.update).observe(this.scroller);
    this.scroller.onscroll = () => this.paint();
    for (const canvas of [this.ruler, this.canvas]) {
      canvas.addEventListener("wheel", (event) => this.wheel(event), {
        passive: false,
      });
      canvas.onpointerdown = (event) => this.drag(canvas, event);
      canvas.onmousemove = (event) => this.point(event);
      canvas.onmouseleave = () => this.point(null);
    }
  }

  /** @returns {[number, number]} */
  range() {
    const [from, to] = this.isCycles
      ? [state.from, state.to]
      : [state.start, state.end];
    return from !== null && to !== null && from < to
      ? [from, to]
      : [this.whole[0], Math.max(this.whole[1], this.whole[0] + 1)];
  }

  /** Shows a range, as far as it is inside the whole. @param {number} from @param {number} to */
  show(from, to) {
    const [first, last] = this.whole;
    const length = Math.max(CLOSEST, Math.round(to - from));
    const start = Math.round(Math.max(first, Math.min(from, last - length)));
    const [a, b] =
      length >= last - first ? [null, null] : [start, start + length];
    adjust(this.isCycles ? { from: a, to: b } : { start: a, end: b });
  }

  /** @param {number} factor @param {number} [around] */
  zoom(factor, around) {
    const [from, to] = this.range();
    const [fixed, least] = [
      around ?? (from + to) / 2,
      Math.max(factor, CLOSEST / (to - from)),
    ];
    this.show(fixed - (fixed - from) * least, fixed + (to - fixed) * least);
  }

  /** @param {number} part of the range */
  pan(part) {
    const [from, to] = this.range();
    this.show(from + part * (to - from), to + part * (to - from));
  }

  zoomToMeasure() {
    const times = this.measure;
    this.measure = null;
    if (times) this.show(Math.min(...times), Math.max(...times));
  }

  /** @param {MouseEvent} event @param {number[]} [range] */
  time(event, [from, to] = this.shown) {
    return (
      from +
      Math.max(
        0,
        Math.min(
          1,
          (event.clientX - this.canvas.getBoundingClientRect().left - LEFT) /
            this.width,
        ),
      ) *
        (to - from)
    );
  }

  /** @param {MouseEvent} event */
  row(event) {
    const y = event.clientY - this.tall.getBoundingClientRect().top;
    return event.target === this.canvas
      ? this.placed.find(({ top, height }) => top <= y && y < top + height)?.row
      : undefined;
  }

  /** Over the labels, the wheel scrolls. @param {WheelEvent} event */
  wheel(event) {
    if (event.offsetX < LEFT) return;
    event.preventDefault();
    const sideways = event.shiftKey
      ? event.deltaX + event.deltaY
      : Math.abs(event.deltaX) > Math.abs(event.deltaY)
        ? event.deltaX
        : 0;
    if (sideways) this.pan(sideways / this.width);
    else
      this.zoom(
        1.002 ** (event.deltaY * (event.deltaMode ? 30 : 1)),
        this.time(event, this.range()),
      );
  }

  /** @param {HTMLCanvasElement} canvas @param {PointerEvent} first */
  drag(canvas, first) {
    if (first.button !== 0) return;
    canvas.setPointerCapture(first.pointerId);
    this.measure = null;
    canvas.onpointermove = (event) => {
      if (this.measure || Math.abs(event.clientX - first.clientX) > 3)
        this.measure = [
          Math.round(this.time(first)),
          Math.round(this.time(event)),
        ];
      this.paint();
    };
    canvas.onpointerup = (event) => {
      canvas.onpointermove = canvas.onpointerup = null;
      this.paint();
      if (!this.measure) this.choose(event);
    };
  }

  /** The instruction under the pointer, on a row that is a slot of the traced CU. @param {MouseEvent} event */
  async event(event) {
    const [se, cu, simd, slot] = this.row(event)?.place ?? [];
    return this.hasWaves && typeof slot === "number"
      ? ask("event", { se, cu, simd, slot, time: this.time(event) })
      : null;
  }

  /** @param {MouseEvent} event */
  async choose(event) {
    const [row, found] = [this.row(event), await this.event(event)];
    if (found)
      go({
        wave: found.wave,
        line: found.event?.line || state.line,
        pin: null,
      });
    else if (row && row.place[1] !== null)
      go({ se: row.place[0], cu: row.place[1] });
  }

  /** @param {MouseEvent | null} event */
  point(event) {
    this.pointer = event;
    this.explain();
  }

  explain = latest(async () => {
    const event = this.pointer;
    const row =
      event && !event.buttons && event.offsetX >= LEFT && this.row(event);
    if (!event || !row) return tip();
    const [time, found] = [this.time(event), await this.event(event)];
    const value =
      row.values?.[
        Math.floor(
          ((time - this.shown[0]) / (this.shown[1] - this.shown[0])) *
            row.values.length,
        )
      ];
    const under = row.spans.find(({ from, to }) => from <= time && time <= to);
    const what =
      found?.event &&
      `${found.event.text}\n${this.length(found.event.duration)}, of which ${number(found.event.stall)} stalled, from ${number(found.event.time)}; wave ${found.id}`;
    tip(
      this.pointer ?? undefined,
      what ||
        (row.values
          ? `${row.label}: ${number(value)}`
          : under && `${under.text}\n${this.length(under.to - under.from)}`),
    );
  });

  /** @param {number} time */
  length(time) {
    return this.isCycles ? `${number(time)} cycles` : duration(time);
  }

  paint() {
    const [[from, to], width] = [this.shown, this.width];
    const height = Math.min(this.scroller.clientHeight, this.tall.offsetHeight);
    const [ruler, rows] = [
      prepare(this.ruler, LEFT + width, RULER),
      prepare(this.canvas, LEFT + width, height),
    ].map((context) => ({ context, width, from, to }));
    paintRuler(
      ruler,
      this.isCycles ? number : duration,
      this.isCycles ? "cycles" : "time",
    );
    paintRows(
      rows,
      this.placed,
      this.scroller.scrollTop,
      this.scroller.scrollTop + height,
    );
    const measured =
      this.measure && this.length(Math.abs(this.measure[1] - this.measure[0]));
    this.ruler.ariaLabel = measured;
    if (this.measure) {
      paintMeasure(rows, this.measure, height);
      paintMeasure(ruler, this.measure, RULER, `${measured} · Z zooms in`);
    }
  }
}
