/** The menu that chooses which metrics, sensors and raw counters a recording's timeline plots. */

import { ask, shared, whenChanged } from "../api.js";
import { checkBox, div, fill, heading, menu, span } from "../dom.js";
import { entriesOf, withEntry } from "../fields.js";
import { navigate, state } from "../state.js";

/** @import { PlotChoice, PlotSection } from "../routes.js" */

/** @type {[PlotSection, string][]} */
const SECTIONS = [
  ["metrics", "Metrics"],
  ["sensors", "Sensors"],
  ["counters", "Raw counters"],
];

/** Makes the menu, which is hidden if there is nothing to plot. `update` follows the state. */
export function plotChooser() {
  const label = span("");
  const boxes = div("choices");
  const element = menu(label, boxes);
  element.hidden = true;
  const loadChoices = shared(
    () => [],
    () => ask("plots"),
  );
  const update = whenChanged(
    () => [state.hide, state.plot],
    async () => {
      const choices = await loadChoices();
      element.hidden = choices.length === 0;
      const shown = choices.filter(isShown).length;
      label.textContent = `${shown} of ${choices.length} plots`;
      const sections = SECTIONS.map(([section, title]) => {
        const offered = choices.filter((choice) => choice.section === section);
        return (
          offered.length > 0 && div("", heading(title), ...offered.map(plotBox))
        );
      });
      fill(boxes, ...sections);
    },
  );
  return { element, update };
}

/** @param {PlotChoice} choice */
function isShown({ name, is_default: isDefault }) {
  const isWanted = isDefault || entriesOf(state.plot).includes(name);
  return isWanted && !entriesOf(state.hide).includes(name);
}

/** @param {PlotChoice} choice */
function plotBox(choice) {
  const { name, label, is_default: isDefault } = choice;
  const box = checkBox(label, isShown(choice), (isOn) =>
    navigate({
      hide: withEntry(state.hide, name, isDefault && !isOn),
      plot: withEntry(state.plot, name, !isDefault && isOn),
    }),
  );
  box.title = name;
  return box;
}
