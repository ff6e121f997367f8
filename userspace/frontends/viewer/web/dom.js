/**
 * Small helpers that make elements.
 *
 * Names in a capture can contain anything, so text only ever enters the page as text nodes, and
 * never as HTML.
 */

/**
 * What an element can be filled with. Anything falsy is left out, so that a child can be written as
 * `condition && child`.
 * @typedef {Node | string | null | undefined | false} Child
 */

/**
 * One option of a drop-down list.
 * @typedef {{value: string | number, text: string}} Choice
 */

/** The distance of a tooltip from the pointer, and from the window's edge, in pixels. */
const TOOLTIP_OFFSET_X = 14;
const TOOLTIP_OFFSET_Y = 18;
const TOOLTIP_MARGIN = 8;

/**
 * Makes an element. The property `css` holds its inline style.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<Omit<HTMLElementTagNameMap[Tag], "style">> &
 *   {css?: Partial<CSSStyleDeclaration>}} properties
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, { css, ...properties } = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  Object.assign(made.style, css);
  fill(made, ...children);
  return made;
}

/**
 * Replaces the children of an element.
 * @param {Element} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => child || []));
}

/**
 * Makes a `div` of some classes.
 * @param {string} className
 * @param {...Child} children
 */
export function div(className, ...children) {
  return make("div", { className }, ...children);
}

/**
 * Makes a `span` of some classes.
 * @param {string} className
 * @param {...Child} children
 */
export function span(className, ...children) {
  return make("span", { className }, ...children);
}

/**
 * Makes the heading of a section.
 * @param {string} text
 */
export function heading(text) {
  return make("h2", {}, text);
}

/**
 * Returns one of the elements that `index.html` holds.
 * @param {string} selector
 */
export function element(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * Makes a button. Its title is also what a screen reader says.
 * @param {string} label
 * @param {string} title
 * @param {() => void} onclick
 */
export function button(label, title, onclick) {
  return make("button", { title, ariaLabel: title, onclick }, label);
}

/**
 * Turns values into choices that show as themselves.
 * @param {(string | number)[]} values
 * @returns {Choice[]}
 */
export function plainChoices(values) {
  return values.map((value) => ({ value, text: String(value) }));
}

/**
 * Makes a drop-down list inside its label.
 * @param {string} label
 * @param {Choice[]} choices
 * @param {string | number} chosen The value that is selected at first.
 * @param {(value: string) => void} onChoose
 */
export function dropDown(label, choices, chosen, onChoose) {
  const select = make("select", { ariaLabel: label });
  for (const { value, text } of choices) {
    const selected = String(value) === String(chosen);
    select.append(make("option", { value: String(value), selected }, text));
  }
  select.onchange = () => onChoose(select.value);
  return make("label", {}, label, select);
}

/**
 * Shows a text beside the pointer, and keeps it inside the window.
 * @param {MouseEvent} pointer
 * @param {string} text
 */
export function showTooltip(pointer, text) {
  const tooltip = element("#tip");
  tooltip.hidden = false;
  tooltip.textContent = text;

  const maxLeft = innerWidth - tooltip.offsetWidth - TOOLTIP_MARGIN;
  const left = Math.min(pointer.clientX + TOOLTIP_OFFSET_X, maxLeft);
  tooltip.style.left = `${Math.max(0, left)}px`;

  const below = pointer.clientY + TOOLTIP_OFFSET_Y;
  const above = pointer.clientY - tooltip.offsetHeight - TOOLTIP_MARGIN;
  const fitsBelow = below + tooltip.offsetHeight < innerHeight;
  tooltip.style.top = `${fitsBelow ? below : above}px`;
}

/** Hides the tooltip. */
export function hideTooltip() {
  element("#tip").hidden = true;
}

/**
 * Gives an element a tooltip, unless the text is empty, and returns the element.
 * @template {HTMLElement} Target
 * @param {Target} target
 * @param {string} text
 * @returns {Target}
 */
export function withTooltip(target, text) {
  if (text) {
    target.onmousemove = (event) => showTooltip(event, text);
    target.onmouseleave = hideTooltip;
  }
  return target;
}
