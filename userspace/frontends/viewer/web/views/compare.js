/** How the second capture differs from the first. */

import { ask } from "../api.js";
import { div, fill, make, table } from "../dom.js";
import { OF_RUN, go, state } from "../state.js";

/** @param {import("../api.js").Status} status @returns {import("../api.js").View} */
export function compare({ captures: [a, b] }) {
  const element = div("page", make("p", { className: "faint" }, "Comparing…"));
  const show = (/** @type {number | null | undefined} */ line) =>
    go({
      ...OF_RUN,
      view: "code",
      capture: 1,
      run: state.capture === 0 ? null : state.run,
      line,
    });
  ask("compare").then((/** @type {import("../dom.js").Table[]} */ tables) =>
    fill(
      element,
      make("p", {}, `A is ${a}, and B is ${b}.`),
      ...tables.map((one) =>
        table(one, one.lines ? (row) => show(one.lines?.[row]) : undefined),
      ),
    ),
  );
  return { element, update() {} };
}
