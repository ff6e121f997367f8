/** The Flame graph view: where the cycles of the visible range went. */

import { ask, coalesce } from "../api.js";
import { modeChooser } from "../costs.js";
import { div, dropDown, fill, make, note, plainChoices, span } from "../dom.js";
import { entriesOf } from "../fields.js";
import { formatNumber } from "../format.js";
import { changesFor } from "../links.js";
import { cssTint } from "../palette.js";
import { costQuery, navigate, state } from "../state.js";
import { waveTimeline } from "../timeline/waves.js";
import { withTooltip } from "../tooltip.js";

/** @import { FlameFrame, Stacking, Status } from "../routes.js" */
/** @import { View } from "./view.js" */

/**
 * A frame with its place in the picture.
 * @typedef {object} PlacedFrame
 * @property {FlameFrame} frame
 * @property {string[]} path The names of the frames from below the root down to this one.
 * @property {number} left The frame's left edge, as a percentage of the picture's width.
 * @property {number} width The frame's width, as such a percentage.
 */

/**
 * The choices of what the frames are. The first is the default.
 * @type {Stacking[]}
 */
const STACKINGS = ["instruction", "source", "inline", "marker"];

/** The values of `state.exposed`. */
const CYCLE_CHOICES = [
  { value: 0, text: "total" },
  { value: 1, text: "non-hidden" },
];

/** The distance from one level of frames to the next, in pixels. */
const LEVEL_HEIGHT = 27;

/** The least widths, in percent, at which a frame is drawn, has padding, and has its name on it. */
const MIN_WIDTH = 0.08;
const MIN_WIDTH_FOR_PADDING = 1.5;
const MIN_WIDTH_FOR_NAME = 3;

/** Instructions have one colour, and the levels above them take the others in turn. */
const INSTRUCTION_COLOUR = "orange";
const LEVEL_COLOURS = ["blue", "sky", "green"];
const TINT_PERCENT = 45;

const HINT =
  "Click a frame to zoom in, the top one to zoom out, or an instruction to see it in the code. " +
  "Frames that would be narrower than a pixel are left out.";

/**
 * Opens the view.
 * @param {Status} status
 * @returns {View}
 */
export function flameView(status) {
  const timeline = waveTimeline(status);
  const mode = modeChooser(status, "sums");
  const choices = span("group");
  const bar = div("bar", mode.element, choices);
  const graph = new FlameGraph();

  // The inputs are made again only when they change, so that a pan does not take their focus away.
  let inputsKey = "";
  const update = coalesce(async () => {
    const stacking =
      STACKINGS.find((name) => name === state.stacking) ?? STACKINGS[0];
    const exposed = state.exposed === 1;
    graph.show(await ask("flame", { ...costQuery(), stacking, exposed }));
    mode.update();
    const key = `${stacking} ${state.exposed}`;
    if (key !== inputsKey) {
      inputsKey = key;
      fill(choices, ...inputs(status, stacking));
    }
  });
  const page = div("page", graph.element, note(HINT));
  const element = div("column", timeline?.element, bar, page);
  return { element, timeline, update };
}

/**
 * Makes the contents of the bar above the graph.
 * @param {Status} status
 * @param {Stacking} stacking
 */
function inputs(status, stacking) {
  const frames = dropDown("Frames", plainChoices(STACKINGS), stacking, (name) =>
    navigate({ stacking: name, focus: "" }),
  );
  const widths = status.trace?.is_sampled
    ? span("faint", "Widths are samples.")
    : dropDown("Cycles", CYCLE_CHOICES, state.exposed, (value) =>
        navigate({ exposed: Number(value) }),
      );
  return [frames, widths];
}

class FlameGraph {
  element = div("flame");

  /**
   * Draws the graph.
   * @param {FlameFrame} root
   */
  show(root) {
    if (root.cycles === 0) {
      const text = "Nothing is left to show in this range.";
      fill(this.element, span("faint", text));
      return;
    }
    const whole = { frame: root, path: [], left: 0, width: 100 };
    const frames = [...this.#place(whole)];
    const depth = Math.max(...frames.map(({ path }) => path.length));
    this.element.style.height = `${LEVEL_HEIGHT * (depth + 1)}px`;
    fill(this.element, ...frames.map((frame) => this.#box(frame, root)));
  }

  /**
   * Yields a frame, and then all those below it that are wide enough to be drawn. The frame that
   * the user has zoomed in on, and those above it, fill the width.
   * @param {PlacedFrame} placed
   * @returns {Generator<PlacedFrame>}
   */
  *#place(placed) {
    if (placed.width < MIN_WIDTH) {
      return;
    }
    yield placed;
    const { frame: parent, path: parentPath } = placed;
    const focusedName = entriesOf(state.focus)[parentPath.length];
    const focused = parent.children.find(({ name }) => name === focusedName);
    if (focused) {
      const path = [...parentPath, focused.name];
      yield* this.#place({ frame: focused, path, left: 0, width: 100 });
      return;
    }
    let left = placed.left;
    for (const frame of parent.children) {
      const path = [...parentPath, frame.name];
      const width = (placed.width * frame.cycles) / parent.cycles;
      yield* this.#place({ frame, path, left, width });
      left += width;
    }
  }

  /**
   * Makes the box of one frame. A click opens an instruction in the code, or zooms in on any other.
   * @param {PlacedFrame} placed
   * @param {FlameFrame} root
   */
  #box({ frame, path, left, width }, root) {
    const { name, cycles, line } = frame;
    const levelColour = LEVEL_COLOURS[path.length % LEVEL_COLOURS.length];
    const colour = line === null ? levelColour : INSTRUCTION_COLOUR;
    const css = {
      left: `${left}%`,
      width: `${width}%`,
      top: `${LEVEL_HEIGHT * path.length}px`,
      background: cssTint(colour, TINT_PERCENT, "page"),
    };
    const box = make("button", { css, ariaLabel: name });
    fill(box, width >= MIN_WIDTH_FOR_NAME && name);
    if (width < MIN_WIDTH_FOR_PADDING) {
      box.className = "thin";
      box.tabIndex = -1;
    } else {
      const isChosen = line !== null && line === state.line;
      box.className = isChosen ? "mono chosen" : "mono";
    }
    box.onclick = () => {
      if (line === null) {
        navigate({ focus: path.join("\n") });
      } else {
        navigate(changesFor({ kind: "instruction", run: null, line }));
      }
    };
    const percent = formatNumber((100 * cycles) / root.cycles);
    return withTooltip(box, `${name}\n${formatNumber(cycles)}, ${percent}%`);
  }
}
