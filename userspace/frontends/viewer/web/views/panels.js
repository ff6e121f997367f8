/** The tabs of what was counted of a kernel: its panels, its memory chart and its counters. */

import { ask, shared } from "../api.js";
import { div, dropDown, make, note, plainChoices, span } from "../dom.js";
import { followedFinding } from "../findings.js";
import { formatPercent } from "../format.js";
import { navigate, partQuery, state } from "../state.js";
import { currentStatus } from "../status.js";
import { bar, tableSection } from "../table.js";
import { rooflinePlot } from "./roofline.js";

/** @import { Child } from "../dom.js" */
/** @import { Counts, MemoryLevel, Table } from "../routes.js" */

const NO_COUNTERS =
  "This capture has no counters. To collect them for each call, run: " +
  "gpmu record --mode counters -m sol -- PROGRAM";

/** The kernel whose counts are being asked for. */
let countedKernel = "";

const loadCounts = shared(
  () => [countedKernel, state.call, state.gpu, partQuery()],
  () => {
    const { call, gpu } = state;
    const name = countedKernel;
    return ask("kernel/counts", { ...partQuery(), name, call, gpu });
  },
);

/**
 * Makes a tab from the counts of a kernel, below a line that says whose figures they are.
 * @param {(counts: Counts, cited: string[]) => Child[]} content Gets the metrics to mark too.
 * @returns {(kernel: string) => Promise<Child[]>}
 */
function countsTab(content) {
  return async (kernel) => {
    if (!currentStatus().has_counts) {
      return [note(NO_COUNTERS)];
    }
    countedKernel = kernel;
    const counts = await loadCounts();
    const finding = await followedFinding();
    if (!counts) {
      return [note("Nothing was counted of this kernel here.")];
    }
    return [subjectLine(counts), ...content(counts, finding?.metrics ?? [])];
  };
}

/**
 * Says whether the figures are those of one call or of the mean, and on which GPU.
 * @param {Counts} counts
 */
function subjectLine({ gpu, gpus }) {
  const whose = state.call === null ? "The mean call" : "This one call";
  if (gpus.length === 1) {
    return note(`${whose}, on ${gpu}.`);
  }
  const choose = dropDown("GPU", plainChoices(gpus), gpu, (name) =>
    navigate({ gpu: name }),
  );
  return note(`${whose}, on the `, choose);
}

/**
 * Makes the sections of some tables.
 * @param {Table[]} tables
 * @param {string[]} cited
 */
function sections(tables, cited) {
  return tables.map((table) => tableSection(table, { cited }));
}

export const solTab = countsTab((counts, cited) => [
  div("sections", ...sections(counts.speed_of_light, cited)),
]);

export const rooflineTab = countsTab(({ roofline, roofs }, cited) => [
  div(
    "sections",
    roofline && rooflinePlot(roofline),
    ...sections(roofs, cited),
  ),
]);

export const panelsTab = countsTab((counts, cited) => [
  div("sections", ...sections(counts.further_panels, cited)),
]);

export const countersTab = countsTab(
  ({ metrics, engines, counters }, cited) => [
    div("sections", ...sections([metrics, engines, counters], cited)),
  ],
);

export const memoryTab = countsTab((counts, cited) => {
  const columns = counts.memory_chart.flatMap((levels) => [
    span("arrow", "⇄"),
    div("stage", ...levels.map((level) => levelBox(level, cited))),
  ]);
  return [
    div("memory-chart", ...columns.slice(1)),
    ...counts.memory_notes.map((text) => note(text)),
  ];
});

/**
 * Makes the box of one level of memory. Its bar is that of its most loaded bandwidth.
 * @param {MemoryLevel} level
 * @param {string[]} cited
 */
function levelBox({ name, load_percent: load, figures }, cited) {
  const lines = figures.map(({ label, metric, text }) => {
    const className = cited.includes(metric) ? "ends cited" : "ends";
    const cells = [span("faint", label), span("", text)];
    return make("div", { className, title: metric }, ...cells);
  });
  return div(
    "level",
    div(
      "ends",
      make("b", {}, name),
      load !== null && span("faint", `${formatPercent(load)} of peak`),
    ),
    load !== null && bar(Math.min(load / 100, 1)),
    ...lines,
  );
}
