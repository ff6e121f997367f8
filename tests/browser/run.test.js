// Drives the views of a real run of PyTorch on two ranks, and compares them with the command line.

import assert from "node:assert/strict";
import {
  KERNEL_COLUMNS,
  NEEDS_CORPUS,
  act,
  answerTo,
  assertSameRows,
  assertShows,
  checkFindings,
  drag,
  follow,
  formatNumber,
  goBack,
  pageState,
  pageTest,
  press,
  printedRows,
  shownRows,
  slowDown,
  textsOf,
} from "./driving.js";
import { TWO_RANKS, gpmuJson, settled } from "./harness.js";

const COLLECTIVE = "ncclDevKernel_Generic";
const COLLECTIVE_NAME = `${COLLECTIVE}(ncclDevComm*, channelMasks, ncclWork*)`;
const BREAKDOWN_COLUMNS = ["GPU", "span", "compute", "exposed comm.", "idle"];

/** The table of a selection has this many kernels. */
const LISTED_KERNELS = "30";

/** Declares a test on the run. */
function runTest(name, body) {
  pageTest(name, [TWO_RANKS], NEEDS_CORPUS, body);
}

/** Checks the table of kernels against `gpmu kernels` with some options. */
async function checkKernels(page, options, columns = KERNEL_COLUMNS) {
  const printed = printedRows("kernels", TWO_RANKS, ...options);
  assertSameRows(await shownRows(page, ".kernel-table"), printed, columns);
}

/** Checks the tables of the selected range against the command line. */
async function checkSelection(page) {
  const { since, until } = await pageState(page);
  const part = [TWO_RANKS, "--from", `${since}ns`, "--to", `${until}ns`];
  assertSameRows(
    await shownRows(page, ".selection section:has(h2:text('Kernels'))"),
    printedRows("kernels", ...part, "--top", LISTED_KERNELS),
    KERNEL_COLUMNS,
  );
  assertSameRows(
    await shownRows(page, ".selection section:has(h2:text('time went'))"),
    printedRows("breakdown", ...part),
    BREAKDOWN_COLUMNS,
  );
}

runTest("the summary is that of 'report'", async (page, open) => {
  await open({});
  await checkFindings(page, TWO_RANKS);

  const bars = page.locator(".chart").first().locator(".labelled");
  for (const [index, row] of gpmuJson("breakdown", TWO_RANKS).entries()) {
    const shares = await bars
      .nth(index)
      .locator(".stack div")
      .allTextContents();
    const parts = [
      row.compute_ns,
      row.exposed_communication_ns,
      row.exposed_copy_ns,
      row.idle_ns,
    ];
    const percents = parts.map((ns) => (100 * ns) / row.span_ns);
    assert.deepEqual(
      shares,
      percents.map((percent) => `${percent.toFixed(1)}%`),
    );
  }
});

runTest("each finding leads to what it cites", async (page, open) => {
  await open({});
  await follow(page, ".finding", "waits for communication");
  assert.equal(await page.inputValue("input[type=search]"), COLLECTIVE_NAME);
  await assertShows(page, "#finding", "Collectives take 111.5 ms");
  await goBack(page);

  await follow(page, ".finding", "wait for rank 1");
  await assertShows(page, ".cited", "29.84 ms");
  await goBack(page);

  await follow(page, ".finding", "waits for the host");
  await assertShows(page, ".selection .title", "which is 1.27 ms");
});

runTest("the kernels group, sort and filter", async (page, open) => {
  await open({ view: "kernels" });
  await checkKernels(page, [], [...KERNEL_COLUMNS, "mean", "p50", "max"]);
  const groupings = {
    family: ["family", "calls", "total"],
    op: ["operator", "calls", "total"],
    scope: ["scope", "calls", "kernel time"],
    step: ["step", "GPU", "calls", "kernel time"],
    gpu: ["GPU", "calls", "total"],
  };
  for (const [by, columns] of Object.entries(groupings)) {
    await act(page, page.selectOption("select[aria-label=Rows]", by));
    await checkKernels(page, ["--by", by], columns);
  }

  await open({ view: "kernels" });
  const kernels = gpmuJson("kernels", TWO_RANKS);
  const calls = kernels.map((kernel) => kernel.calls).sort((a, b) => b - a);
  const shownCalls = async () =>
    (await shownRows(page, ".kernel-table")).map((row) => row.calls);
  await follow(page, ".kernel-table th", "calls");
  assert.deepEqual(await shownCalls(), calls.map(formatNumber));
  await follow(page, ".kernel-table th", "calls");
  assert.deepEqual(await shownCalls(), calls.toReversed().map(formatNumber));

  await open({ view: "kernels" });
  await act(page, page.fill("input[type=search]", "MIOPENSP3"));
  await checkKernels(page, ["-k", "miopenSp3"], ["kernel", "calls", "total"]);
  const hidden = kernels.length - (await shownCalls()).length;
  await assertShows(page, ".kernel-table", `The filter hides ${hidden} rows.`);
});

runTest("a step leads to its kernels and their calls", async (page, open) => {
  await open({ view: "kernels", by: "step" });
  await follow(page, ".kernel-table", "2");
  await checkKernels(page, ["--steps", "2"]);

  await follow(page, ".kernel-table", COLLECTIVE);
  const part = ["--steps", "2", "-k", COLLECTIVE];
  const [kernel] = printedRows("kernels", TWO_RANKS, ...part);
  const calls = await shownRows(page, ".calls section:not(.spread)");
  assert.equal(String(calls.length), kernel.calls);
  await assertShows(page, ".spread", kernel.p90);

  await follow(page, ".calls th", "duration");
  await act(page, page.click(".calls tbody a"));
  await assertShows(page, ".call", kernel.max);
  const path = await textsOf(page, "#trail li");
  assert.deepEqual(path.slice(1, 3), ["Step 2", COLLECTIVE]);

  await follow(page, ".call", "Show it in Timeline");
  await assertShows(page, ".selection", kernel.max);

  await open({ view: "kernels", step: 2, gpus: 1 });
  await checkKernels(page, ["--steps", "2", "--gpu", "rank 1: GPU 3"]);
});

runTest("a selected range has its kernels", async (page, open) => {
  await open({ view: "timeline" });
  await drag(page, 0.3, 0.6);
  await checkSelection(page);

  // This range is a fifth of a millisecond, and cuts through kernels at both ends.
  await open({ view: "timeline", start: 20e6, end: 20.4e6 });
  await drag(page, 0.25, 0.75);
  await checkSelection(page);
  const { since, until } = await pageState(page);
  await follow(page, ".selection", "Open in Kernels");
  await checkKernels(page, ["--from", `${since}ns`, "--to", `${until}ns`]);
});

runTest("a search steps through a kernel's calls", async (page, open) => {
  const [{ calls }] = gpmuJson("kernels", TWO_RANKS, "-k", COLLECTIVE);
  await open({ view: "timeline" });
  const { rows } = await answerTo(page, "rows/recording", () =>
    page.fill("input[type=search]", COLLECTIVE),
  );
  const marked = rows.filter(({ marks }) => marks?.includes("x"));
  assert.equal(new Set(marked.map(({ group }) => group)).size, 2);
  assert.equal(await page.textContent(".matches"), `${calls} matches`);

  await slowDown(page);
  const { flows } = await answerTo(page, "rows/recording", async () => {
    for (let count = 0; count < 10; count++) {
      await page.keyboard.press("Enter");
    }
    await settled(page);
  });
  assert.equal(await page.textContent(".matches"), `10 of ${calls}`);
  await assertShows(page, ".selection", COLLECTIVE);
  assert.ok(flows.length > 0, "no arrow leads from the launch");
});

runTest(
  "each rank has its host and its GPU, which fold",
  async (page, open) => {
    await open({ view: "timeline" });
    const headings = await textsOf(page, ".rows .heading");
    for (const rank of ["rank 0", "rank 1"]) {
      const ofRank = headings.filter((heading) => heading.includes(rank));
      assert.ok(
        ofRank.some((heading) => heading.includes("GPU")),
        String(ofRank),
      );
      assert.ok(
        ofRank.some((heading) => heading.includes("hread")),
        String(ofRank),
      );
    }

    const height = () => page.$eval(".rows", (rows) => rows.scrollHeight);
    const unfolded = await height();
    await page.focus(".rows .heading");
    await press(page, "Enter");
    assert.ok(await page.isVisible(".heading[aria-expanded=false]:focus"));
    assert.ok((await height()) < unfolded);
    await goBack(page);
    assert.equal(await height(), unfolded);
  },
);
