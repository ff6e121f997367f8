/** A long scrolling list, of which only the rows near the screen exist. */

import { div, fill, make } from "./dom.js";

/** @import { ListPage } from "./routes.js" */

/** The height of a row in pixels. It must equal the height of `.line` in `trace.css`. */
export const ROW_HEIGHT = 20;

/** This many rows are kept on each side of the screen, so that a short scroll shows no gap. */
const SPARE_ROWS = 15;

export class VirtualList {
  /** An element as tall as all the rows together, which gives the scroll bar its length. */
  #content = div("");
  element = make("div", { className: "list", tabIndex: 0 }, this.#content);

  /**
   * Makes an empty list.
   * @param {() => void} update Is called when other rows are needed.
   */
  constructor(update) {
    this.element.onscroll = update;
    new ResizeObserver(update).observe(this.element);
  }

  /**
   * Returns the rows to ask the server for.
   * @returns {ListPage}
   */
  page() {
    const { scrollTop, clientHeight } = this.element;
    return {
      first: Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS),
      count: Math.ceil(clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS,
    };
  }

  /**
   * Replaces the rows that exist.
   * @param {number} total The number of rows in the whole list.
   * @param {number} first The index of the first of `rows`.
   * @param {HTMLElement[]} rows
   * @param {Element} [overlay] Something to draw over the rows, as tall as the whole list.
   */
  show(total, first, rows, overlay) {
    this.#content.style.height = `${total * ROW_HEIGHT}px`;
    for (const [offset, row] of rows.entries()) {
      row.style.top = `${(first + offset) * ROW_HEIGHT}px`;
    }
    fill(this.#content, ...rows, overlay);
  }

  /**
   * Scrolls a row to the middle, unless it can be seen already. Returns whether the list moved.
   * @param {number} index
   */
  reveal(index) {
    const { scrollTop, clientHeight } = this.element;
    const top = index * ROW_HEIGHT;
    if (top >= scrollTop && top + ROW_HEIGHT <= scrollTop + clientHeight) {
      return false;
    }
    this.element.scrollTop = top - clientHeight / 2;
    return this.element.scrollTop !== scrollTop;
  }
}
