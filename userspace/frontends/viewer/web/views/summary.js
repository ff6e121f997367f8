/** The Summary view: what `gpmu report` says, with links to the evidence. */

import { ask } from "../api.js";
import { div, fill, heading, make, span } from "../dom.js";
import { FORGET_RUN, navigate } from "../state.js";
import { linkedTableSection } from "../table.js";
import { Timeline } from "../timeline/timeline.js";

/** @import { Finding, Status } from "../routes.js" */
/** @import { View } from "./view.js" */

/** A damaged capture can have very many problems, which would push the findings off the screen. */
const MAX_PROBLEMS = 20;

/**
 * Opens the view. The facts and the timeline show at once, and the findings when they are ready.
 * @param {Status} status
 * @returns {View}
 */
export function summaryView(status) {
  const facts = status.facts.map(([name, value]) =>
    div("", make("dt", {}, name), make("dd", {}, value)),
  );
  const factList = make("dl", { className: "facts" }, ...facts);
  const timeline = overviewTimeline(status);
  const waiting = "Looking for what stands out…";
  const report = div("", make("p", { className: "faint" }, waiting));
  showReport(report, status);
  const element = div("page", factList, timeline?.element, report);
  return { element, timeline };
}

/**
 * Makes a small timeline of the kernels, from a thread trace or else from a recording.
 * @param {Status} status
 */
function overviewTimeline(status) {
  if (status.trace?.has_lifetimes) {
    return new Timeline(status, {
      load: (viewport) => ask("rows/occupancy", viewport),
    });
  }
  if (status.duration_ns && status.has_kernels) {
    return new Timeline(status, {
      load: (viewport) =>
        ask("rows/recording", { ...viewport, show: "kernels" }),
      clock: "nanoseconds",
    });
  }
  return undefined;
}

/**
 * Asks for the report, and fills an element with its problems, findings and tables.
 * @param {HTMLElement} report
 * @param {Status} status
 */
async function showReport(report, status) {
  const { problems, findings, coverage, tables } = await ask("summary");
  const sections = tables.map((table) =>
    linkedTableSection(table, (line) => showEvidence(status, table.run, line)),
  );
  fill(
    report,
    ...problems.slice(0, MAX_PROBLEMS).map((text) => div("problem", text)),
    heading("Findings"),
    ...findings.map((finding) => findingCard(finding, status)),
    findings.length === 0 && div("faint", coverage),
    ...sections,
  );
}

/**
 * Makes the card of one finding, whose title is a link to its evidence.
 * @param {Finding} finding
 * @param {Status} status
 */
function findingCard(finding, status) {
  const link = make("a", { tabIndex: 0 }, finding.title);
  link.onclick = () => followFinding(finding, status);
  const kernel = finding.kernel && span("faint", ` in ${finding.kernel}`);
  return div(
    "finding",
    div("", finding.gain ? `${Math.round(finding.weight_percent)}%` : ""),
    div("clip", link, kernel),
    div("faint", finding.evidence),
    div("", [finding.next_step, finding.gain ?? ""].join(" ")),
  );
}

/**
 * Opens the instruction that a finding is about, or else its kernel, or else the timeline.
 * @param {Finding} finding
 * @param {Status} status
 */
function followFinding({ instruction, run, kernel }, status) {
  if (instruction) {
    const [, line] = instruction;
    showEvidence(status, run, line);
  } else if (kernel) {
    navigate({ view: "kernels", kernel });
  } else {
    navigate({ view: "timeline" });
  }
}

/**
 * Opens the code at an instruction, with the figures that the report has: sums over the whole run.
 * @param {Status} status
 * @param {number | null} run The index of the instruction's run, which need not be the open one.
 * @param {number} line
 */
function showEvidence(status, run, line) {
  const changeOfRun = run === status.run ? {} : { ...FORGET_RUN, run };
  navigate({
    ...changeOfRun,
    view: "code",
    line,
    pin: null,
    mode: "sum",
    from: null,
    to: null,
  });
}
