/** What stands out, with links to the evidence. */

import { ask } from "../api.js";
import { div, fill, make, table } from "../dom.js";
import { go } from "../state.js";
import { Timeline } from "../timeline.js";

/** @typedef {{kind: string, kernel: string | null, title: string, evidence: string, next_step: string, weight_percent: number, instruction: [number, number] | null}} Finding */

/** Opens the code at an instruction, with the figures that a summary has. @param {number | null | undefined} line */
export const showLine = (line) =>
  go({ view: "code", line, pin: null, mode: "sum", from: null, to: null });

/** @param {Finding} finding */
function card({
  kernel,
  title,
  evidence,
  next_step,
  weight_percent,
  instruction,
}) {
  const onclick = () =>
    instruction
      ? showLine(instruction[1])
      : go(kernel ? { view: "kernels", kernel } : { view: "timeline" });
  const heading = div(
    "clip",
    make("a", { onclick, tabIndex: 0 }, title),
    kernel && make("span", { className: "faint" }, ` in ${kernel}`),
  );
  return div(
    "finding",
    div("", `${Math.round(weight_percent)}%`),
    heading,
    div("faint", evidence),
    div("", next_step),
  );
}

/** @param {import("../api.js").Status} status @returns {import("../api.js").View} */
export function summary(status) {
  const route = status.trace?.has_lifetimes
    ? "occupancy"
    : status.duration_ns && status.has_kernels && "recording";
  const timeline = route
    ? new Timeline(status, route, { query: { text: "kernels" } })
    : undefined;
  const rest = div(
    "",
    make("p", { className: "faint" }, "Looking for what stands out…"),
  );
  const facts = make(
    "dl",
    { className: "facts" },
    ...status.facts.map(([name, value]) =>
      div("", make("dt", {}, name), make("dd", {}, value)),
    ),
  );
  ask("summary").then(
    (
      /** @type {{findings: Finding[], coverage: string, problems: string[], tables: import("../dom.js").Table[]}} */ {
        findings,
        coverage,
        problems,
        tables,
      },
    ) =>
      fill(
        rest,
        ...problems.slice(0, 20).map((problem) => div("problem", problem)),
        make("h2", {}, "Findings"),
        ...findings.map(card),
        findings.length === 0 && div("faint", coverage),
        ...tables.map((one) =>
          table(
            one,
            one.lines ? (row) => showLine(one.lines?.[row]) : undefined,
          ),
        ),
      ),
  );
  return {
    element: div("page", facts, timeline?.element, rest),
    timeline,
    update() {},
  };
}
