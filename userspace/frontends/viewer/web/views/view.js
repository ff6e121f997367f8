/** What a view is, and the parts that several views share. */

import { checkBox, div, fill, menu, span } from "../dom.js";
import { withEntry } from "../fields.js";
import { chosenGpus, navigate, state } from "../state.js";

/** @import { Status } from "../routes.js" */
/** @import { Timeline } from "../timeline/timeline.js" */

/**
 * A view that is open. After each change of the state, its timeline is updated and then the view.
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {Timeline} [timeline] The timeline that the keys pan and zoom.
 * @property {() => void} [update] Brings the rest of the view in line with the state.
 * @property {() => number | null} [firstLine] Returns the instruction that its listing starts at.
 */

/**
 * Makes the menu that chooses GPUs, unless the capture has only one. Its `update` makes it follow
 * the state.
 * @param {Status} status
 */
export function gpuChooser({ gpus: names }) {
  const label = span("");
  const boxes = div("choices");
  /** @type {(index: number, isChosen: boolean) => void} */
  const toggle = (index, isChosen) =>
    navigate({ gpus: withEntry(state.gpus, String(index), isChosen) });
  let shownKey = "none yet";
  return {
    element: names.length > 1 && menu(label, boxes),
    update() {
      if (state.gpus === shownKey) {
        return;
      }
      shownKey = state.gpus;
      const chosen = chosenGpus();
      label.textContent = describeGpus(names, chosen);
      const all = checkBox("All GPUs", chosen.length === 0, () =>
        navigate({ gpus: "" }),
      );
      const each = names.map((name, index) =>
        checkBox(name, chosen.includes(index), (on) => toggle(index, on)),
      );
      fill(boxes, all, ...each);
    },
  };
}

/**
 * Says which GPUs are chosen.
 * @param {string[]} names
 * @param {number[]} chosen
 */
function describeGpus(names, chosen) {
  if (chosen.length === 0) {
    return names.length === 2 ? "Both GPUs" : `All ${names.length} GPUs`;
  }
  if (chosen.length === 1) {
    return `Only ${names[chosen[0]]}`;
  }
  return `Only ${chosen.length} of ${names.length} GPUs`;
}
