// Drives the panels of a kernel on real counters, and compares them with `gpmu panels`.

import assert from "node:assert/strict";
import {
  KERNEL_COLUMNS,
  NEEDS_CORPUS,
  act,
  assertSameRows,
  assertShows,
  checkFindings,
  follow,
  openTab,
  pageTest,
  printedRows,
  shownRows,
  textsOf,
} from "./driving.js";
import { TWO_RANKS, WORKLOAD, gpmuJson } from "./harness.js";

/** Checks the open speed of light against `gpmu panels` with some options. */
async function checkSpeedOfLight(page, ...options) {
  assertSameRows(
    await shownRows(page, ".kernel section:has(h2:text('Speed of light'))"),
    printedRows("panels", WORKLOAD, "-p", "sol", ...options),
    ["value"],
  );
}

/** Checks that the memory chart has each bandwidth and hit rate of `gpmu panels`. */
async function checkMemoryChart(page, ...options) {
  const rows = gpmuJson("panels", WORKLOAD, "-p", "memory_chart", ...options);
  const sol = gpmuJson("panels", WORKLOAD, "-p", "sol", ...options);
  const both = sol.find(({ metric }) => metric === "memory_gb_per_s");
  const load = `${both.peak_percent.toFixed(1)}% of peak`;
  await assertShows(page, ".stage:last-child", load);

  const figures = page.locator(".memory-chart [title]");
  assert.ok((await figures.count()) > 20);
  for (const figure of await figures.all()) {
    const metric = await figure.getAttribute("title");
    const { value } = rows.find((row) => row.metric === metric);
    const text = await figure.locator("span").last().textContent();
    const shown = parseFloat(text.replaceAll(",", ""));
    assert.ok(Math.abs(shown - value) <= 0.5, `${metric}: ${text}, ${value}`);
  }
}

pageTest(
  "a workload's finding leads to the figures that it cites",
  [WORKLOAD],
  NEEDS_CORPUS,
  async (page, open) => {
    await open({});
    await checkFindings(page, WORKLOAD);
    await act(page, page.click(".finding .evidence"));
    await assertShows(page, "#finding", "Memory moves 864 GB/s");
    const cited = await textsOf(page, ".kernel .cited");
    assert.ok(cited.join().includes("864.24"), String(cited));
  },
);

pageTest(
  "a kernel and each of its calls have the panels of the command line",
  [WORKLOAD],
  NEEDS_CORPUS,
  async (page, open) => {
    await open({ view: "kernels" });
    assertSameRows(
      await shownRows(page, ".kernel-table"),
      printedRows("kernels", WORKLOAD),
      KERNEL_COLUMNS,
    );
    await openTab(page, "Speed of light");
    await checkSpeedOfLight(page);
    await openTab(page, "Memory chart");
    await checkMemoryChart(page);

    await openTab(page, "Calls");
    await act(page, page.click(".calls tbody a"));
    await follow(page, ".call", "Next call");
    await openTab(page, "Speed of light");
    await assertShows(page, ".kernel .content", "This one call");
    await checkSpeedOfLight(page, "--dispatch", "1");
    await openTab(page, "Memory chart");
    await checkMemoryChart(page, "--dispatch", "1");
  },
);

pageTest(
  "every collected counter is shown",
  [WORKLOAD],
  NEEDS_CORPUS,
  async (page, open) => {
    await open({ view: "kernels", tab: "counters" });
    assertSameRows(
      await shownRows(page, ".kernel .sections > section:last-child"),
      printedRows("kernels", WORKLOAD, "--counters"),
      ["metric", "value", "total"],
    );
  },
);

pageTest(
  "a kernel without a roofline says why",
  [WORKLOAD],
  NEEDS_CORPUS,
  async (page, open) => {
    await open({ view: "kernels", tab: "roofline" });
    await assertShows(page, ".kernel .content", "No floating-point or matrix");
  },
);

pageTest(
  "a kernel without counters says how to get them",
  [TWO_RANKS],
  NEEDS_CORPUS,
  async (page, open) => {
    await open({ view: "kernels", tab: "sol" });
    await assertShows(page, ".kernel .content", "gpmu record --mode counters");
  },
);
