/** The Summary view: what `gpmu report` says, with links to the evidence. */

import { ask, whenChanged, whileBusy } from "../api.js";
import { barChart } from "../bars.js";
import { div, fact, fill, heading, make, note, span } from "../dom.js";
import { loadSummary } from "../findings.js";
import { changesFor, link, linkedText } from "../links.js";
import { state } from "../state.js";
import { tableSection } from "../table.js";
import { recordingTimeline } from "../timeline/items.js";
import { traceTimeline } from "../timeline/waves.js";

/** @import { Finding, Status, Summary } from "../routes.js" */
/** @import { View } from "./view.js" */

/** A damaged capture can have very many problems, so those past this many are folded away. */
const OPEN_PROBLEMS = 3;

/**
 * Opens the view. The pictures show at once, and the verdict and the findings when they are ready.
 * @param {Status} status
 * @returns {View}
 */
export function summaryView(status) {
  const verdict = div("verdict", span("faint", "Looking for what stands out…"));
  const charts = div("charts");
  const findings = div("");
  const tables = div("");
  const timeline = overviewTimeline(status);
  const page = div(
    "page",
    verdict,
    charts,
    findings,
    timeline?.element,
    tables,
  );

  // The report of a long recording takes every core for seconds, so it comes after the pictures.
  const isReported = whileBusy(async () => {
    fill(charts, ...(await ask("breakdown")).map(barChart));
    const summary = await loadSummary();
    fill(verdict, ...summary.verdict.map(linkedText));
    fill(findings, ...problems(summary), ...findingCards(summary));
    fill(tables, ...reportSections(summary, status));
  });
  const update = whenChanged(
    () => [state.section],
    async () => {
      await isReported;
      pointAtSection(tables);
    },
  );
  return { element: page, timeline, update };
}

/**
 * Makes a small timeline of the kernels, from a recording or else from a thread trace.
 * @param {Status} status
 */
function overviewTimeline(status) {
  if (status.trace?.has_lifetimes) {
    return traceTimeline(status, {
      load: (viewport) => ask("rows/occupancy", viewport),
      isInPage: true,
    });
  }
  if (status.timeline && status.has_kernels) {
    return recordingTimeline(status, {
      load: (viewport) => ask("rows/recording", { ...viewport, show: "gpus" }),
      inputs: () => [],
      isInPage: true,
    });
  }
  return undefined;
}

/**
 * Makes a line for each thing that could not be read.
 * @param {Summary} summary
 */
function problems(summary) {
  const lines = summary.problems.map((text) => div("problem", text));
  const rest = lines.splice(OPEN_PROBLEMS);
  if (rest.length === 0) {
    return lines;
  }
  const label = make("summary", {}, `${rest.length} more warnings`);
  return [...lines, make("details", {}, label, ...rest)];
}

/**
 * Makes the findings, in the order of `gpmu report`, and the sentence on what they rest on.
 * @param {Summary} summary
 */
function findingCards({ findings, coverage }) {
  return [heading("Findings"), ...findings.map(findingCard), note(coverage)];
}

/**
 * Makes the card of one finding, whose title is a link to its evidence.
 * @param {Finding} finding
 * @param {number} index
 */
function findingCard(finding, index) {
  const follow = () => ({ ...changesFor(finding.link), finding: index });
  const title = link(follow, finding.title);
  title.className = "evidence";
  const { subject } = finding;
  return div(
    "finding",
    gainLabel(finding),
    div(
      "",
      `${index + 1}. `,
      title,
      subject && span("faint", " in ", linkedText(subject)),
    ),
    div("faint", ...finding.linked_evidence.map(linkedText)),
    div("", [finding.next_step, finding.gain ?? ""].join(" ")),
  );
}

/**
 * Makes the figure that the findings are ranked by, with what it means.
 * @param {Finding} finding
 */
function gainLabel({ gain, weight_percent: percent }) {
  if (gain === null) {
    return div("gain faint", "gain not known");
  }
  const figure = percent < 1 ? "1%" : `${percent.toFixed(0)}%`;
  return div("gain faint", "gain up to", make("b", {}, figure), "of all time");
}

/**
 * Makes the facts of the capture and of its open run, and the report's tables.
 * @param {Summary} summary
 * @param {Status} status
 */
function reportSections({ facts, tables, top }, status) {
  const runFacts = status.trace ? status.facts : [];
  return [
    factList(facts),
    factList(runFacts),
    tables.length > 0 &&
      note(
        `A table of kernels, operators, scopes, gaps or instructions has the first ${top}. ` +
          "The other views have them all.",
      ),
    ...tables.map((table) => tableSection(table)),
  ];
}

/**
 * Makes a list of labels and values, unless there are none.
 * @param {[string, string][]} facts
 */
function factList(facts) {
  const entries = facts.map(([name, value]) => fact(name, value));
  return facts.length > 0 && make("dl", { className: "facts" }, ...entries);
}

/**
 * Marks the table that the state names, and scrolls to it.
 * @param {HTMLElement} tables
 */
function pointAtSection(tables) {
  for (const section of tables.querySelectorAll("section")) {
    const isCited = section.dataset.table === state.section;
    section.classList.toggle("cited", isCited);
    if (isCited) {
      section.scrollIntoView({ block: "center" });
    }
  }
}
