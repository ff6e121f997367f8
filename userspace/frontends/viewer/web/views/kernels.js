/** The kernels, and the occupancy, metrics and instructions of one. */

import { ask, latest } from "../api.js";
import { div, fill, make, table } from "../dom.js";
import { go, state } from "../state.js";

/** @returns {import("../api.js").View} */
export function kernels() {
  const [list, side] = [div("page"), div("side wide")];
  /** @type {Promise<{names: string[], more: number, table: import("../dom.js").Table}>} */
  const all = ask("kernels");
  const update = latest(async () => {
    const { names, more, table: times } = await all;
    const chosen = Math.max(0, names.indexOf(state.kernel));
    const note =
      more > 0
        ? `${more} more are in 'gpmu kernels'.`
        : names.length === 0 && "This capture has no kernels.";
    fill(
      list,
      table(times, (row) => go({ kernel: names[row] }), chosen),
      note && make("p", { className: "faint" }, note),
    );
    /** @type {{tables: import("../dom.js").Table[], isa: string | null, no_isa: string | null}} */
    const { tables, isa, no_isa } = await ask("kernel", {
      text: names[chosen],
    });
    fill(
      side,
      make(
        "p",
        { className: "mono", css: { overflowWrap: "anywhere" } },
        names[chosen],
      ),
      ...tables.map((one) => table(one)),
      make("h2", {}, "Instructions"),
      isa
        ? make("pre", { className: "listing" }, isa)
        : div("faint", `None, because ${no_isa}.`),
    );
  });
  return { element: div("split", list, side), update };
}
