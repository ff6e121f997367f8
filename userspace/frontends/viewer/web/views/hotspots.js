/** A histogram of cost along the code, for the visible range. */

import { ask, latest } from "../api.js";
import { div, fill, make, span, table, withTip } from "../dom.js";
import { hex, number } from "../format.js";
import { go, selection, state } from "../state.js";
import { costKey, modes, waveStrip } from "./code.js";
import { parts, weight } from "./source.js";

/** @typedef {{line: number, bin: import("../api.js").Figures & {first_vaddr: number, last_vaddr: number, text: string, share_percent: number | null}}} Bin */

/** @param {number} line */
const choose = (line) => go({ view: "code", line, file: null, pin: null });

/** @param {Bin} one @param {number} largest */
function column({ line, bin }, largest) {
  const sizes = parts(bin).map(([name, size]) =>
    make("i", {
      css: {
        height: `${(100 * size) / largest}%`,
        background: `var(--${name})`,
      },
    }),
  );
  const edge = (100 * (weight(bin) - (bin.hidden ?? 0))) / largest;
  const css = {
    maskImage: `linear-gradient(0deg, #000 ${edge}%, #0007 ${edge}%)`,
  };
  const element = make(
    "button",
    {
      css,
      className: line === state.line ? "chosen" : "",
      ariaLabel: hex(bin.first_vaddr),
      onclick: () => choose(line),
    },
    ...sizes,
  );
  const addresses =
    bin.first_vaddr === bin.last_vaddr
      ? hex(bin.first_vaddr)
      : `${hex(bin.first_vaddr)} to ${hex(bin.last_vaddr)}`;
  return withTip(
    element,
    `${addresses}: ${number(weight(bin))}, ${number(bin.share_percent)}%\n${bin.text}`,
  );
}

/** @param {import("../api.js").Status} status @returns {import("../api.js").View} */
export function hotspots(status) {
  const [timeline, mode, page] = [
    waveStrip(status),
    modes(status),
    div("page"),
  ];
  const update = latest(async () => {
    /** @type {{bins: Bin[], lines: number[], table: import("../dom.js").Table}} */
    const answer = await ask("hotspots", {
      ...selection(),
      count: Math.min(120, Math.floor(innerWidth / 14)),
    });
    const [{ bins, lines }, largest] = [
      answer,
      Math.max(...answer.bins.map(({ bin }) => weight(bin)), 1),
    ];
    const ends = bins.length
      ? [
          hex(bins[0].bin.first_vaddr),
          hex(bins[bins.length - 1].bin.last_vaddr),
        ]
      : ["No instruction ran in this range."];
    mode.update();
    fill(
      page,
      make("h2", {}, "Cost along the code"),
      div("histogram", ...bins.map((bin) => column(bin, largest))),
      div("ends faint mono", ...ends.map((end) => span("", end))),
      table(
        answer.table,
        (row) => choose(lines[row]),
        lines.indexOf(state.line ?? -1),
      ),
    );
  });
  return {
    element: div(
      "column",
      timeline?.element,
      div("bar", mode.element, span("grow"), costKey(status)),
      page,
    ),
    timeline,
    update,
  };
}
