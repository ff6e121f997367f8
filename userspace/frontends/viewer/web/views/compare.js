/** The Compare view: how the second capture differs from the first. */

import { ask } from "../api.js";
import { div, fill, make } from "../dom.js";
import { FORGET_RUN, navigate } from "../state.js";
import { linkedTableSection } from "../table.js";

/** @import { Status, Table } from "../routes.js" */
/** @import { View } from "./view.js" */

/** The index of the capture that is compared with the baseline. */
const SECOND_CAPTURE = 1;

/**
 * Opens the view.
 * @param {Status} status
 * @returns {View}
 */
export function compareView(status) {
  const page = div("page", make("p", { className: "faint" }, "Comparing…"));
  showComparison(page, status);
  return { element: page };
}

/**
 * Asks for the comparison, and fills the page with it.
 * @param {HTMLElement} page
 * @param {Status} status
 */
async function showComparison(page, status) {
  const [baseline, other] = status.captures;
  const tables = await ask("compare");
  fill(
    page,
    make("p", {}, `A is ${baseline}, and B is ${other}.`),
    ...tables.map(comparisonSection),
  );
}

/**
 * Makes the section of one table. A row about an instruction leads to it in the second capture.
 * @param {Table} table
 */
function comparisonSection(table) {
  return linkedTableSection(table, (line) =>
    navigate({
      ...FORGET_RUN,
      view: "code",
      capture: SECOND_CAPTURE,
      run: table.run,
      line,
    }),
  );
}
