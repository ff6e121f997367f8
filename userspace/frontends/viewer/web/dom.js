/** Making elements. Text only ever goes in as text. */

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Partial<Omit<HTMLElementTagNameMap[T], "style">> & {css?: Partial<CSSStyleDeclaration>}} properties
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[T]}
 */
export function make(tag, { css, ...properties } = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  Object.assign(element.style, css);
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {...Child} children */
export function fill(element, ...children) {
  element.replaceChildren(
    ...children.flatMap((child) => (child ? [child] : [])),
  );
}

/** @param {string} className @param {...Child} children */
export const div = (className, ...children) =>
  make("div", { className }, ...children);

/** @param {string} className @param {...Child} children */
export const span = (className, ...children) =>
  make("span", { className }, ...children);

/** @param {string} selector */
export const find = (selector) =>
  /** @type {HTMLElement} */ (document.querySelector(selector));

/** @param {string} label @param {string} title @param {() => void} onclick */
export const button = (label, title, onclick) =>
  make("button", { title, ariaLabel: title, onclick }, label);

/**
 * @param {string} label
 * @param {[string | number, string][]} choices values and their texts
 * @param {string | number} chosen
 * @param {(value: string) => void} choose
 */
export function select(label, choices, chosen, choose) {
  const options = choices.map(([value, text]) =>
    make(
      "option",
      { value: `${value}`, selected: `${value}` === `${chosen}` },
      text,
    ),
  );
  const element = make(
    "select",
    { ariaLabel: label, onchange: () => choose(element.value) },
    ...options,
  );
  return make("label", {}, label, element);
}

/** Shows a text beside the pointer, or hides it. @param {MouseEvent} [event] @param {string} [text] */
export function tip(event, text) {
  const element = find("#tip");
  element.hidden = !event || !text;
  if (event && text) {
    element.textContent = text;
    element.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - element.offsetWidth - 8))}px`;
    const below = event.clientY + 18;
    element.style.top = `${below + element.offsetHeight < innerHeight ? below : event.clientY - element.offsetHeight - 8}px`;
  }
}

/** @template {HTMLElement} E @param {E} element @param {string} text @returns {E} */
export function withTip(element, text) {
  element.onmousemove = (event) => tip(event, text);
  element.onmouseleave = () => tip();
  return element;
}

/**
 * @typedef {object} Table
 * @property {string} title
 * @property {{name: string, number: boolean}[]} columns
 * @property {string[][]} rows
 * @property {(number | null)[] | null} [lines] the instruction that each row leads to
 * @property {number[]} [bars]
 * @property {string[]} [notes]
 * @property {boolean} [sideways]
 */

/** @param {Table} data @param {(row: number) => void} [choose] @param {number} [chosen] */
export function table(
  { title, columns, rows, lines, bars, notes, sideways },
  choose,
  chosen,
) {
  if (rows.length === 0) return null;
  const kind = (/** @type {number} */ at) =>
    columns[at].number
      ? "number"
      : columns[at].name.endsWith("text")
        ? "mono"
        : "";
  const largest = Math.max(...(bars ?? []).map(Math.abs), 1);
  const bar = (/** @type {number} */ value) =>
    make(
      "td",
      {},
      make("i", {
        className: "change",
        css: {
          width: `${(120 * Math.abs(value)) / largest}px`,
          background: value > 0 ? "var(--i)" : "var(--b)",
        },
      }),
    );
  const row = (/** @type {string[]} */ cells, /** @type {number} */ index) => {
    const leads = choose && lines?.[index] !== null;
    const properties = leads
      ? {
          className: index === chosen ? "link chosen" : "link",
          onclick: () => choose(index),
        }
      : {};
    return make(
      "tr",
      properties,
      ...cells.map((cell, at) => make("td", { className: kind(at) }, cell)),
      bars && bar(bars[index]),
    );
  };
  const body = sideways
    ? columns.map(({ name }, at) =>
        make(
          "tr",
          {},
          make("th", {}, name),
          ...rows.map((cells) =>
            make("td", { className: "number" }, cells[at]),
          ),
        ),
      )
    : [
        make(
          "tr",
          {},
          ...columns.map(({ name }, at) =>
            make("th", { className: columns[at].number ? "number" : "" }, name),
          ),
        ),
        ...rows.map(row),
      ];
  return make(
    "section",
    {},
    make("h2", {}, title),
    div("scroll", make("table", {}, ...body)),
    ...(notes ?? []).map((note) => div("faint", note)),
  );
}
