/** A long list, of which only the rows on screen exist. */

import { div, fill } from "./dom.js";

export const ROW = 20;
const MARGIN = 15;

export class List {
  inside = div("");
  element = div("list", this.inside);

  /** @param {() => void} update called when other rows are needed */
  constructor(update) {
    this.element.onscroll = update;
    new ResizeObserver(update).observe(this.element);
  }

  /** The rows to ask for. */
  page() {
    return {
      first: Math.max(0, Math.floor(this.element.scrollTop / ROW) - MARGIN),
      count: Math.ceil(this.element.clientHeight / ROW) + 2 * MARGIN,
    };
  }

  /** @param {number} total @param {number} first @param {HTMLElement[]} rows @param {...Element} above */
  show(total, first, rows, ...above) {
    this.inside.style.height = `${total * ROW}px`;
    rows.forEach(
      (row, index) => (row.style.top = `${(first + index) * ROW}px`),
    );
    fill(this.inside, ...rows, ...above);
  }

  /** Scrolls a row to the middle unless it can be seen, and tells whether it did. @param {number} index */
  reveal(index) {
    const { scrollTop, clientHeight } = this.element;
    if (
      index * ROW >= scrollTop &&
      (index + 1) * ROW <= scrollTop + clientHeight
    )
      return false;
    this.element.scrollTop = index * ROW - clientHeight / 2;
    return this.element.scrollTop !== scrollTop;
  }
}
