/** The Kernels view: the table of kernels, beside the occupancy, metrics and code of one. */

import { ask, coalesce } from "../api.js";
import { div, fill, heading, make } from "../dom.js";
import { navigate, state } from "../state.js";
import { tableSection } from "../table.js";

/** @import { KernelDetails, KernelList } from "../routes.js" */
/** @import { View } from "./view.js" */

/**
 * Opens the view.
 * @returns {View}
 */
export function kernelsView() {
  const page = div("page");
  const side = div("side wide");
  // The list does not depend on the state, so it is asked for only once.
  const pendingList = ask("kernels");
  const update = coalesce(async () => {
    const list = await pendingList;
    const chosen = Math.max(0, list.names.indexOf(state.kernel));
    const table = tableSection(list.table, {
      onChoose: (row) => navigate({ kernel: list.names[row] }),
      chosen,
    });
    fill(page, table, listNote(list));

    const name = list.names[chosen];
    fill(side, ...kernelDetails(name, await ask("kernel", { name })));
  });
  return { element: div("split", page, side), update };
}

/**
 * Makes the remark under a table that is cut short or empty.
 * @param {KernelList} list
 */
function listNote({ names, more }) {
  const note = make("p", { className: "faint" });
  if (more > 0) {
    note.textContent = `${more} more are in 'gpmu kernels'.`;
  } else if (names.length === 0) {
    note.textContent = "This capture has no kernels.";
  } else {
    return null;
  }
  return note;
}

/**
 * Makes the contents of the panel about one kernel.
 * @param {string} name
 * @param {KernelDetails} details
 */
function kernelDetails(name, { tables, isa, no_isa }) {
  const css = { overflowWrap: "anywhere" };
  const instructions = isa
    ? make("pre", { className: "listing" }, isa)
    : div("faint", `None, because ${no_isa}.`);
  return [
    make("p", { className: "mono", css }, name),
    ...tables.map((table) => tableSection(table)),
    heading("Instructions"),
    instructions,
  ];
}
