// Drives the views of a thread trace, and compares their numbers with the command line's.

import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import {
  NEEDS_CORPUS,
  act,
  answerTo,
  assertShows,
  checkFindings,
  chosenAddress,
  countColours,
  drag,
  firstRowY,
  follow,
  formatAddress,
  formatNumber,
  goBack,
  largestBy,
  openTab,
  pageState,
  pageTest,
  press,
  shownRows,
  textsOf,
  timelineX,
  tooltipOf,
} from "./driving.js";
import {
  LAPTOP_SCREEN,
  TRACE_WITH_DWARF,
  corpusPath,
  corpusTrace,
  gpmuJson,
  makeSample,
} from "./harness.js";

const SAMPLE = makeSample("sample");
const PC_SAMPLES = fileURLToPath(new URL("../cases/pcs", import.meta.url));
const GEMM = corpusTrace("gfx950_aiter_fp4_gemm_bn64");
const THREE_RUNS = corpusTrace("gfx1100_tinygrad_gemm3");

/** This repeats a constant of the page: the width of a histogram's bar. */
const PIXELS_PER_BAR = 14;

/** Checks the summary's facts and findings, and that each finding leads to its instruction. */
async function checkSummary(page, input) {
  const [run] = gpmuJson("trace", "runs", ...input);
  const facts = (await textsOf(page, ".facts")).join();
  assert.ok(facts.includes(`events${formatNumber(run.events)}`), facts);

  const findings = await checkFindings(page, ...input);
  for (const [index, { title, instruction }] of findings.entries()) {
    await act(page, page.locator(".finding .evidence").nth(index).click());
    await assertShows(page, "#finding", title);
    const { view, line } = await pageState(page);
    if (instruction && view === "code") {
      assert.equal(line, instruction[1], title);
    }
    await goBack(page);
  }
}

/** Checks the open listing's most stalled instruction against `gpmu trace stats`. */
async function checkListing(page, statsArgs) {
  const stats = gpmuJson("trace", "stats", ...statsArgs, "--hidden");
  const worst = largestBy(stats, "stall");
  await page.fill("input[type=search]", formatAddress(worst.vaddr));
  await act(page, page.press("input[type=search]", "Enter"));
  const expected = ["hits", "latency", "stall", "idle", "hidden"]
    .map((name) => `${name} ${formatNumber(worst[name])}`)
    .join(" · ");
  const tooltip = await tooltipOf(page, ".isa .chosen");
  assert.ok(
    tooltip.includes(expected),
    `${statsArgs}: ${tooltip} is not ${expected}`,
  );
}

/** Checks the table of the stalls by class against `gpmu trace stats`. */
async function checkClasses(page, statsArgs) {
  const stats = gpmuJson("trace", "stats", ...statsArgs, "--by", "class");
  const worst = largestBy(stats, "stall");
  const rows = await shownRows(page, ".classes");
  const row = rows.find((each) => each.class === worst.label);
  assert.equal(row.stall, worst.stall.toLocaleString("en"));
}

/** Checks that the root of the flame graph has the exposed cycles of `gpmu trace stats`. */
async function checkFlameGraph(page, statsArgs) {
  await openTab(page, "Flame graph");
  await act(page, page.selectOption("select[aria-label=Cycles]", "1"));
  let exposed = 0;
  for (const row of gpmuJson("trace", "stats", ...statsArgs, "--hidden")) {
    exposed += row.latency + row.idle - row.hidden;
  }
  assert.equal(
    await tooltipOf(page, ".flame button"),
    `all\n${formatNumber(exposed)}, 100%`,
  );
}

/** Checks the histogram against `gpmu trace hotspots`, and that a bar leads to its instruction. */
async function checkHotspots(page, args) {
  await openTab(page, "Hotspots");
  const maxBins = String(Math.floor(LAPTOP_SCREEN.width / PIXELS_PER_BAR));
  const bins = gpmuJson("trace", "hotspots", ...args, "--bins", maxBins);
  const bars = page.locator(".histogram button");
  assert.equal(await bars.count(), bins.length);
  await act(page, bars.nth(3).click());
  assert.equal(await chosenAddress(page), formatAddress(bins[3].vaddr));
}

/** Checks every view of a thread trace against the command line. */
async function checkEveryView(page, open, input) {
  await open({});
  await checkSummary(page, input);

  // The range cuts through events at both ends.
  const waves = gpmuJson("trace", "waves", ...input, "--align");
  const from = waves[1].begin + 333;
  const to = waves[1].end - 7;
  const inRange = [...input, "--range", `${from}:${to}`, "--clip", "--align"];

  await open({ view: "code" });
  await checkListing(page, input);
  await checkClasses(page, input);
  await open({ view: "code", mode: "max" });
  await checkListing(page, [...input, "--mode", "max"]);
  await open({ view: "code", mode: "max-wave", wave: 1 });
  await checkListing(page, [...input, "--mode", "max", "--wave", "1"]);
  await open({ view: "code", mode: "mean", from, to });
  await checkListing(page, [...inRange, "--mode", "mean"]);
  await open({ view: "code", from, to });
  await checkClasses(page, inRange);

  await open({ from, to });
  for (const title of ["Compute unit", "Utilisation", "Global"]) {
    await openTab(page, title);
    assert.ok((await countColours(page)) > 2, title);
  }
  await checkFlameGraph(page, inRange);
  await checkHotspots(page, inRange);
}

const TRACES = [
  { name: "the sample", input: [SAMPLE], options: {} },
  { name: "a real gfx950 capture", input: [GEMM], options: NEEDS_CORPUS },
  {
    name: "a real gfx1100 capture",
    input: [THREE_RUNS, "--run", "3"],
    options: NEEDS_CORPUS,
  },
  {
    name: "a real gfx1201 capture",
    input: [corpusTrace("gfx1201_tinygrad_reduce")],
    options: NEEDS_CORPUS,
  },
  {
    name: "a real RDNA 3 capture with DWARF",
    input: [TRACE_WITH_DWARF],
    options: NEEDS_CORPUS,
  },
];

for (const { name, input, options } of TRACES) {
  pageTest(
    `every view of ${name} has the command line's numbers`,
    input,
    options,
    (page, open) => checkEveryView(page, open, input),
  );
}

pageTest(
  "a capture of several runs has the findings and kernels of all of them",
  [THREE_RUNS],
  NEEDS_CORPUS,
  async (page, open) => {
    const runs = gpmuJson("trace", "runs", THREE_RUNS).map(({ run }) => run);
    await open({});
    const findings = await checkFindings(page, THREE_RUNS);

    // A finding of another run opens that run.
    const openRun = runs[await page.inputValue("select[aria-label=Run]")];
    const index = findings.findIndex(
      ({ instruction }) => instruction && instruction[0] !== openRun,
    );
    await act(page, page.locator(".finding .evidence").nth(index).click());
    const { run, line } = await pageState(page);
    assert.deepEqual([runs[run], line], findings[index].instruction);

    await openTab(page, "Kernels");
    assert.deepEqual(
      await textsOf(page, ".kernel-table td:first-child"),
      gpmuJson("kernels", THREE_RUNS).map(({ name }) => name),
    );
  },
);

pageTest(
  "a path leads from the summary down to a line of source, and Back undoes each move",
  [TRACE_WITH_DWARF],
  NEEDS_CORPUS,
  async (page, open) => {
    const byInstruction = gpmuJson("trace", "stats", TRACE_WITH_DWARF);
    const worst = largestBy(byInstruction, "stall");
    const place = worst.source.split(" -> ")[0].split("/").at(-1);
    const moves = [
      () => openTab(page, "Kernels"),
      () => act(page, page.click(".calls tbody a")),
      () => follow(page, ".call", "Its thread trace"),
      () =>
        act(page, page.click(`.isa >> text="${formatAddress(worst.vaddr)}"`)),
      () => follow(page, ".inspector", place),
    ];
    await open({});
    const earlier = [];
    for (const move of moves) {
      earlier.push(await pageState(page));
      await move();
    }
    const path = await textsOf(page, "#trail li");
    assert.match(path.join(" › "), /Call 1 › Thread trace \d+ › 0x/);
    assert.equal(path.at(-1), place);
    assert.equal(
      await page.textContent(".source .pinned .address"),
      place.split(":")[1],
    );

    await act(page, page.reload());
    assert.deepEqual(await textsOf(page, "#trail li"), path);
    for (const state of earlier.toReversed()) {
      await goBack(page);
      assert.deepEqual(await pageState(page), state);
    }
  },
);

pageTest(
  "a range inside one wait has that wait's cycles",
  [SAMPLE],
  {},
  async (page, open) => {
    const wait = largestBy(sampleEvents(0, "--align"), "duration");
    const from = wait.time + 2;
    await open({ view: "flame", mode: "sum-wave", from, to: from + 10 });
    assert.equal(await tooltipOf(page, ".flame button"), "all\n10, 100%");
  },
);

pageTest(
  "the flame graph says whose cycles it adds up, and keeps its zoom",
  [SAMPLE],
  {},
  async (page, open) => {
    // A flame graph cannot show maxima, so it shows the wave's sums, and says so.
    await open({ view: "flame", mode: "max-wave", wave: 1 });
    const mode = await page.inputValue("select[aria-label=Figures]");
    assert.equal(mode, "sum-wave");
    await checkFlameGraph(page, [SAMPLE, "--wave", "1"]);

    await open({ view: "flame", stacking: "source" });
    const frames = () => textsOf(page, ".flame button");
    const all = await frames();
    await act(page, page.locator(".flame button").nth(2).click());
    const zoomed = await frames();
    assert.notDeepEqual(zoomed, all);
    await act(page, page.reload());
    assert.deepEqual(await frames(), zoomed);
    await goBack(page);
    assert.deepEqual(await frames(), all);
  },
);

pageTest(
  "PC samples are shown as samples",
  [PC_SAMPLES],
  {},
  async (page, open) => {
    await open({});
    await openTab(page, "Flame graph");
    assert.match(await tooltipOf(page, ".flame button"), /^all\n4\b/);
    await assertShows(page, "main", "Widths are samples.");
  },
);

pageTest(
  "samples that have no addresses have no arrows",
  [corpusPath("counters/field/gfx1201/pc_sampling")],
  NEEDS_CORPUS,
  async (page, open) => {
    await open({ view: "code" });
    await assertShows(page, ".isa", "s_cbranch_execz");
    assert.equal(await page.locator("path.branch").count(), 0);
  },
);

/** Returns the sample's events of one wave. */
function sampleEvents(wave, ...args) {
  return gpmuJson("trace", "events", SAMPLE, "--wave", String(wave), ...args);
}

pageTest(
  "the timeline zooms, pans, measures and chooses, and the URL holds all that",
  [SAMPLE],
  {},
  async (page, open) => {
    await open({ view: "unit", from: 4000, to: 5000 });
    await drag(page, 0.25, 0.75);
    assert.match(
      await page.getAttribute(".timeline > canvas", "aria-label"),
      /^(499|500|501) cycles$/,
    );

    const middle = [await timelineX(page, 0.5), await firstRowY(page)];
    await act(page, page.mouse.click(...middle));
    const events = sampleEvents((await pageState(page)).wave);
    const clicked = events.find(({ time, duration }) => time + duration > 4500);
    assert.equal(await chosenAddress(page), formatAddress(clicked.vaddr));

    await press(page, "d");
    assert.equal((await pageState(page)).from, 4150);
    await press(page, "a");
    // This much of the wheel halves the range, around the pointer in its middle.
    await page.mouse.wheel(0, -347);
    await page.waitForFunction(() =>
      /from=42(4[89]|5[012])/.test(location.hash),
    );
    const beforeReload = await pageState(page);
    await act(page, page.reload());
    assert.deepEqual(await pageState(page), beforeReload);
  },
);

pageTest("Back undoes a zoom", [SAMPLE], {}, async (page, open) => {
  await open({});
  await openTab(page, "Global");
  await press(page, "w");
  assert.notEqual((await pageState(page)).from, null);
  await goBack(page);
  const { view, from } = await pageState(page);
  assert.deepEqual({ view, from }, { view: "global", from: null });
});

pageTest(
  "the range follows a wave that is outside it",
  [SAMPLE],
  {},
  async (page, open) => {
    const waves = gpmuJson("trace", "waves", SAMPLE, "--align");
    const to = waves[0].begin + 100;
    await open({ view: "code", from: waves[0].begin, to });
    await page.fill("[aria-label='Wave id']", "1");
    await press(page, "Enter");
    const state = await pageState(page);
    const { begin, end } = waves[state.wave];
    assert.ok(begin > to);
    assert.deepEqual([state.from, state.to], [begin, end]);
    assert.ok(await page.isVisible("[aria-label='Wave id']:focus"));

    await open({
      view: "code",
      mode: "sum-wave",
      wave: state.wave,
      from: 0,
      to,
    });
    await assertShows(page, ".isa", "The chosen wave ran nothing");
  },
);

pageTest(
  "a CU that is chosen in Global is that of Compute unit",
  [GEMM],
  NEEDS_CORPUS,
  async (page, open) => {
    await open({ view: "global" });
    await page.focus(".rows");
    await press(page, "ArrowDown", "ArrowDown", "ArrowDown", "Enter");
    const { se, cu } = await pageState(page);
    assert.notEqual(cu, null);
    const { rows } = await answerTo(page, "rows/unit", () =>
      openTab(page, "Compute unit"),
    );
    assert.ok(rows.length > 0);
    for (const { place } of rows) {
      assert.deepEqual(place.slice(0, 2), [se, cu]);
    }
  },
);
