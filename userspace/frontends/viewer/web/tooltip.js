/** The one tooltip of the page. */

import { element } from "./dom.js";

/** The distance of a tooltip from the pointer, and from the window's edge, in pixels. */
const OFFSET_X = 14;
const OFFSET_Y = 18;
const MARGIN = 8;

/**
 * Shows a text beside a point, and keeps it inside the window.
 * @param {{clientX: number, clientY: number}} point
 * @param {string} text
 */
export function showTooltip({ clientX, clientY }, text) {
  const tooltip = element("#tip");
  tooltip.hidden = false;
  tooltip.textContent = text;

  const maxLeft = innerWidth - tooltip.offsetWidth - MARGIN;
  const left = Math.min(clientX + OFFSET_X, maxLeft);
  tooltip.style.left = `${Math.max(0, left)}px`;

  const below = clientY + OFFSET_Y;
  const above = clientY - tooltip.offsetHeight - MARGIN;
  const fitsBelow = below + tooltip.offsetHeight < innerHeight;
  tooltip.style.top = `${fitsBelow ? below : above}px`;
}

/** Hides the tooltip. */
export function hideTooltip() {
  element("#tip").hidden = true;
}

/**
 * Gives an element a tooltip, unless the text is empty, and returns the element. The tooltip also
 * shows when the keyboard moves the focus to the element.
 * @template {HTMLElement} Target
 * @param {Target} target
 * @param {string} text
 * @returns {Target}
 */
export function withTooltip(target, text) {
  if (!text) {
    return target;
  }
  target.onmousemove = (event) => showTooltip(event, text);
  target.onmouseleave = hideTooltip;
  target.onblur = hideTooltip;
  target.addEventListener("focus", () => {
    if (target.matches(":focus-visible")) {
      const { left, bottom } = target.getBoundingClientRect();
      showTooltip({ clientX: left, clientY: bottom - OFFSET_Y }, text);
    }
  });
  return target;
}
