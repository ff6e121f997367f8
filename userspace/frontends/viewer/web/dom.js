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

/** The elements that can have the focus. */
const FOCUSABLE = "a[href], button, input, select, summary, [tabindex]";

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
 * Replaces the children of an element. If one of them had the focus, its successor gets it.
 * @param {Element} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
  const focused = document.activeElement;
  const hadFocus = focused && focused !== parent && parent.contains(focused);
  const position = hadFocus ? twinsOf(focused, parent).indexOf(focused) : -1;
  parent.replaceChildren(...children.flatMap((child) => child || []));
  if (hadFocus) {
    const successor = twinsOf(focused, parent)[position];
    if (successor instanceof HTMLElement) {
      successor.focus({ preventScroll: true });
    }
  }
}

/**
 * Returns the controls in `parent` that are of the same kind as `control`, and have its name.
 * @param {Element} control
 * @param {Element} parent
 */
function twinsOf(control, parent) {
  const name = control.ariaLabel ?? control.textContent;
  return [...parent.querySelectorAll(FOCUSABLE)].filter(
    (other) =>
      other.tagName === control.tagName &&
      (other.ariaLabel ?? other.textContent) === name,
  );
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
 * Makes a check box inside its label.
 * @param {string} label
 * @param {boolean} checked
 * @param {(checked: boolean) => void} onToggle
 */
export function checkBox(label, checked, onToggle) {
  const box = make("input", { type: "checkbox", checked, ariaLabel: label });
  box.onchange = () => onToggle(box.checked);
  return make("label", {}, box, label);
}

/**
 * Makes one label and its value, for a list of facts.
 * @param {string} label
 * @param {...Child} value
 */
export function fact(label, ...value) {
  return div("", make("dt", {}, label), make("dd", {}, ...value));
}

/**
 * Makes a box for a search or a filter. Its `show` gives it a text, unless it has that already.
 * @param {string} label
 * @param {(text: string) => void} onType
 * @param {(step: number) => void} [onStep] Gets 1 for Enter, and -1 for Shift and Enter.
 */
export function searchBox(label, onType, onStep) {
  const input = make("input", {
    type: "search",
    placeholder: label,
    ariaLabel: label,
    spellcheck: false,
  });
  input.oninput = () => onType(input.value);
  input.onkeydown = (event) => {
    if (event.key === "Enter") {
      onStep?.(event.shiftKey ? -1 : 1);
    }
  };
  return {
    input,
    /** @param {string} text */
    show(text) {
      if (input.value !== text) {
        input.value = text;
      }
    },
  };
}

/**
 * Makes a button that opens a panel of choices below itself. The panel closes when the user clicks
 * elsewhere or presses Escape.
 * @param {HTMLElement} label
 * @param {HTMLElement} content
 */
export function menu(label, content) {
  const panel = make("div", { className: "menu", popover: "auto" }, content);
  const opener = make("button", { popoverTargetElement: panel }, label, " ▾");
  opener.onclick = () => {
    const { left, bottom } = opener.getBoundingClientRect();
    panel.style.top = `${bottom}px`;
    panel.style.left = `min(${left}px, 100vw - var(--menu-width))`;
  };
  return span("", opener, panel);
}

/**
 * Makes a paragraph of the kind that explains what is missing or left out.
 * @param {...Child} children
 */
export function note(...children) {
  return make("p", { className: "note" }, ...children);
}

/**
 * Makes an element of a drawing. Its stroke and fill are given as a style, which can follow the
 * theme.
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number>} attributes
 * @param {Partial<CSSStyleDeclaration>} [css]
 * @param {...Child} children
 */
export function shape(tag, attributes, css, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) {
    made.setAttribute(name, String(value));
  }
  Object.assign(made.style, css);
  fill(made, ...children);
  return made;
}
