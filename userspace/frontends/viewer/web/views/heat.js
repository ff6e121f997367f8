/** The heat map beside a recording's timeline: one counter's rate in each unit of one GPU. */

import { ask, whenChanged } from "../api.js";
import { div, dropDown, fill, make, note, plainChoices, span } from "../dom.js";
import { MISSING, formatCompact, formatNumber } from "../format.js";
import { cssTint } from "../palette.js";
import { Pane } from "../panes.js";
import { chosenGpus, navigate, state } from "../state.js";
import { withTooltip } from "../tooltip.js";

/** @import { HeatCell, HeatMap, Status } from "../routes.js" */
/** @import { TimeAxis } from "../timeline/axis.js" */
/** @import { Drafts } from "./drafts.js" */

/** The least top of the heat map's scale, so that a counter that never moved is not 0 / 0. */
const MIN_SCALE = 1e-9;

/** A cell whose share of the scale is above this is so dark that its text must be white. */
const WHITE_TEXT_ABOVE = 0.6;

/** The cells of a row have room for their values only if there are at most this many. */
const MAX_CELLS_WITH_TEXT = 4;

export class HeatPane {
  #choosers = div("bar");
  #map = div("");
  #pane = new Pane(
    { name: "engines", title: "Engines", side: "right", percent: 22 },
    this.#choosers,
    div("content", this.#map),
  );
  element = this.#pane.element;

  #status;
  #axis;
  #drafts;
  /** Tells whether the drop-down lists are up to date. A pan must not close them. */
  #choosersKey = "";

  /**
   * Makes the pane, which stays hidden in a capture without counters.
   * @param {Status} status
   * @param {TimeAxis} axis
   * @param {Drafts} drafts
   */
  constructor(status, axis, drafts) {
    this.#status = status;
    this.#axis = axis;
    this.#drafts = drafts;
    this.element.hidden = !status.has_counts;
  }

  /** Brings the pane in line with the state. */
  update() {
    this.#pane.update();
    if (this.#status.has_counts && this.#pane.isOpen()) {
      this.#updateMap();
    }
  }

  /** Returns the index of the GPU to show: the one that is named, or the first that is chosen. */
  #gpu() {
    const chosen = chosenGpus();
    const named = this.#status.gpus.indexOf(state.gpu);
    const isShown =
      named >= 0 && (chosen.length === 0 || chosen.includes(named));
    return isShown ? named : (chosen[0] ?? 0);
  }

  #updateMap = whenChanged(
    () => [this.#axis.range(), state.heat, this.#gpu(), this.#drafts.revision],
    async () => {
      const gpu = this.#gpu();
      const request = { gpu, counter: state.heat, draft: true };
      const answer = await ask("heat", { ...this.#axis.range(), ...request });
      this.#drafts.note(answer);
      // Counts of single dispatches, and those of whole GPUs, give no map at all.
      this.element.hidden = answer.plots.length === 0;
      fill(this.#map, ...heatRows(answer));
      const key = JSON.stringify([answer.chosen, gpu, state.gpus]);
      if (key !== this.#choosersKey) {
        this.#choosersKey = key;
        fill(this.#choosers, this.#gpuList(gpu), counterList(answer));
      }
    },
  );

  /**
   * Makes the list of the chosen GPUs, if the capture has several.
   * @param {number} gpu
   */
  #gpuList(gpu) {
    const names = this.#status.gpus;
    const chosen = chosenGpus();
    const offered = chosen.length > 0 ? chosen.map((at) => names[at]) : names;
    return (
      names.length > 1 &&
      dropDown("GPU", plainChoices(offered), names[gpu], (name) =>
        navigate({ gpu: name }),
      )
    );
  }
}

/**
 * Makes the list of the counters that the heat map can show, if there are any.
 * @param {HeatMap} answer
 */
function counterList({ choices, chosen }) {
  if (!chosen) {
    return null;
  }
  return dropDown("Counter", plainChoices(choices), chosen, (heat) =>
    navigate({ heat }),
  );
}

/**
 * Makes a row of the heat map for each shader engine, and the sentence that gives its scale.
 * @param {HeatMap} answer
 */
function heatRows({ chosen, rows }) {
  if (!chosen) {
    return [note("No counter was recorded for each engine.")];
  }
  const allCells = rows.flatMap(({ cells }) => cells);
  const scale = Math.max(MIN_SCALE, ...allCells.map(({ value }) => value ?? 0));
  const lines = rows.map(({ label, cells }) => {
    const hasRoom = cells.length <= MAX_CELLS_WITH_TEXT;
    const boxes = cells.map((cell) => heatCell(cell, scale, hasRoom));
    return div("heat", span("clip", label), ...boxes);
  });
  const top = formatCompact(Math.round(scale));
  return [note(`Per second over the visible time, up to ${top}.`), ...lines];
}

/**
 * Makes the cell of one unit. A missing value is striped, so that it does not look like 0.
 * @param {HeatCell} cell
 * @param {number} scale The rate that gets the full colour.
 * @param {boolean} hasRoom Whether the cell is wide enough for its value.
 */
function heatCell({ place, value }, scale, hasRoom) {
  if (value === null) {
    return withTooltip(div("stripes", MISSING), `${place}: not measured`);
  }
  const share = value / scale;
  const css = {
    background: cssTint("blue", 100 * share, "panel"),
    color: share > WHITE_TEXT_ABOVE ? "#fff" : "",
  };
  const cell = make("div", { css }, hasRoom && formatCompact(value));
  return withTooltip(cell, `${place}: ${formatNumber(value)} per second`);
}
