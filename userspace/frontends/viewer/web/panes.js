/** A pane beside a view's main content, which the user can resize and close. */

import { button, div, make, span } from "./dom.js";
import { entriesOf, withEntry } from "./fields.js";
import { clamp } from "./format.js";
import { preference, setPreference } from "./preferences.js";
import { navigate, state } from "./state.js";

/** @import { Child } from "./dom.js" */

/**
 * @typedef {object} PaneOptions
 * @property {string} name What the URL and the preferences call the pane.
 * @property {string} title
 * @property {"left" | "right" | "bottom"} side Where in its parent the pane is.
 * @property {number} percent The share of its parent that the pane takes at first.
 */

/** A pane takes between these shares of its parent, and a key moves its edge by this much. */
const MIN_PERCENT = 10;
const MAX_PERCENT = 85;
const KEY_STEP_PERCENT = 3;

/**
 * How each arrow key moves an edge. Right and down are positive.
 * @type {Record<string, number>}
 */
const KEY_DIRECTIONS = {
  ArrowLeft: -1,
  ArrowUp: -1,
  ArrowRight: 1,
  ArrowDown: 1,
};

export class Pane {
  /** The place in the pane's title bar for its own controls. */
  controls = span("group grow");

  #options;
  #percent;
  #body;
  #edge;
  /** The strip that stands for the pane while it is closed. */
  #opener;

  /**
   * Makes a pane. Its parent must be a `column` for the bottom, and otherwise a `split`.
   * @param {PaneOptions} options
   * @param {...Child} content
   */
  constructor(options, ...content) {
    const { name, title, side, percent } = options;
    this.#options = options;
    this.#percent = Number(preference(`${name}-${side}`)) || percent;
    const titleBar = div(
      "title",
      make("b", {}, title),
      this.controls,
      button("×", `Close ${title}`, () => this.#setOpen(false)),
    );
    this.#body = div("column", titleBar, ...content);
    this.#edge = this.#makeEdge();
    this.#opener = button(title, `Open ${title}`, () => this.#setOpen(true));
    this.#opener.className = "opener";
    this.element = make(
      "section",
      { className: `pane ${side} ${name}` },
      this.#body,
      this.#edge,
      this.#opener,
    );
    this.update();
  }

  /** Returns whether the pane is open. A closed one need not be brought up to date. */
  isOpen() {
    return !entriesOf(state.closed).includes(this.#options.name);
  }

  /** Opens or closes the pane, as the state says. */
  update() {
    const isOpen = this.isOpen();
    const hadFocus = this.element.contains(document.activeElement);
    const hasChanged = this.#body.hidden === isOpen;
    this.#body.hidden = !isOpen;
    this.#edge.hidden = !isOpen;
    this.#opener.hidden = isOpen;
    const percent = clamp(this.#percent, MIN_PERCENT, MAX_PERCENT);
    this.element.style.flexBasis = isOpen ? `${percent}%` : "auto";
    this.#edge.ariaValueNow = String(Math.round(percent));
    if (hadFocus && hasChanged) {
      (isOpen ? this.#edge : this.#opener).focus();
    }
  }

  /** @param {boolean} isOpen */
  #setOpen(isOpen) {
    navigate({ closed: withEntry(state.closed, this.#options.name, !isOpen) });
  }

  /** Makes the edge, which the pointer drags and the arrow keys move. */
  #makeEdge() {
    const { title, side } = this.#options;
    const edge = make("div", {
      className: "edge",
      role: "separator",
      tabIndex: 0,
      ariaLabel: `Resize ${title}`,
    });
    edge.onpointerdown = (press) => {
      press.preventDefault();
      edge.setPointerCapture(press.pointerId);
    };
    edge.onpointermove = (move) => {
      if (edge.hasPointerCapture(move.pointerId)) {
        this.#resize(this.#percentAt(move));
      }
    };
    edge.onkeydown = (event) => {
      const direction = KEY_DIRECTIONS[event.key];
      if (direction) {
        event.preventDefault();
        const growth = side === "left" ? 1 : -1;
        this.#resize(this.#percent + growth * direction * KEY_STEP_PERCENT);
      }
    };
    return edge;
  }

  /**
   * Returns the share of its parent that the pane would take, if its edge were at the pointer.
   * @param {PointerEvent} pointer
   */
  #percentAt({ clientX, clientY }) {
    const box = this.element.getBoundingClientRect();
    const parent = /** @type {HTMLElement} */ (this.element.parentElement);
    const shares = {
      left: (clientX - box.left) / parent.clientWidth,
      right: (box.right - clientX) / parent.clientWidth,
      bottom: (box.bottom - clientY) / parent.clientHeight,
    };
    return 100 * shares[this.#options.side];
  }

  /** @param {number} percent */
  #resize(percent) {
    const { name, side } = this.#options;
    this.#percent = clamp(percent, MIN_PERCENT, MAX_PERCENT);
    setPreference(`${name}-${side}`, this.#percent.toFixed(1));
    this.update();
  }
}
