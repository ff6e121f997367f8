/** Where the cycles of the visible range went. */

import { ask, latest } from "../api.js";
import { div, fill, make, select, span, withTip } from "../dom.js";
import { number } from "../format.js";
import { go, selection, state } from "../state.js";
import { waveStrip } from "./code.js";

/** @typedef {{name: string, cycles: number, line: number | null, children: Frame[]}} Frame */

const STACKINGS = ["instruction", "source", "inline", "marker"];
const HEIGHT = 27;

/** @param {import("../api.js").Status} status @returns {import("../api.js").View} */
export function flame(status) {
  const [timeline, bar, picture] = [
    waveStrip(status),
    div("bar"),
    div("flame"),
  ];
  /** The names from the top to the frame that fills the width. @type {string[]} */
  let focus = [];

  /** @param {Frame} root */
  function draw(root) {
    /** @type {HTMLElement[]} */
    const boxes = [];
    /** @type {(frame: Frame, path: string[], left: number, width: number) => void} */
    const add = (frame, path, left, width) => {
      if (width < 0.08) return;
      const onclick = () => {
        if (frame.line !== null)
          return go({ view: "code", line: frame.line, file: null, pin: null });
        focus = path;
        draw(root);
      };
      const hue = frame.line === null ? "AEC"[path.length % 3] : "B";
      const css = {
        left: `${left}%`,
        width: `${width}%`,
        top: `${HEIGHT * path.length}px`,
        background: `color-mix(in srgb, var(--${hue}) 45%, var(--page))`,
      };
      const className =
        width < 1.5
          ? "thin"
          : frame.line !== null && frame.line === state.line
            ? "mono chosen"
            : "mono";
      boxes.push(
        withTip(
          make("div", { css, className, onclick }, width >= 3 && frame.name),
          `${frame.name}\n${number(frame.cycles)}, ${number((100 * frame.cycles) / root.cycles)}%`,
        ),
      );
      const wanted = frame.children.find(
        ({ name }) => name === focus[path.length],
      );
      if (wanted) return add(wanted, [...path, wanted.name], 0, 100);
      for (const child of frame.children) {
        const part = (width * child.cycles) / frame.cycles;
        add(child, [...path, child.name], left, part);
        left += part;
      }
    };
    if (root.cycles === 0)
      return fill(
        picture,
        span("faint", "Nothing is left to show in this range."),
      );
    add(root, [], 0, 100);
    fill(picture, ...boxes);
  }

  let shown = "";
  const update = latest(async () => {
    const stacking = STACKINGS.includes(state.stacking)
      ? state.stacking
      : STACKINGS[0];
    draw(
      await ask("flame", {
        ...selection(),
        stacking,
        exposed: state.exposed === 1,
      }),
    );
    if (shown === `${stacking} ${state.exposed}`) return;
    shown = `${stacking} ${state.exposed}`;
    fill(
      bar,
      select(
        "Frames",
        STACKINGS.map((name) => [name, name]),
        stacking,
        (name) => go({ stacking: name }),
      ),
      status.trace?.is_sampled
        ? span("faint", "Widths are samples.")
        : select(
            "Cycles",
            [
              [0, "total"],
              [1, "non-hidden"],
            ],
            state.exposed,
            (exposed) => go({ exposed: Number(exposed) }),
          ),
      span(
        "faint",
        "Click a frame to zoom in, or an instruction to see it in the code.",
      ),
    );
  });
  return {
    element: div("column", timeline?.element, bar, div("page", picture)),
    timeline,
    update,
  };
}
