// Drives the listing of a thread trace: its waits, its source, its search and its loops.

import assert from "node:assert/strict";
import {
  NEEDS_CORPUS,
  act,
  assertShows,
  chosenAddress,
  formatAddress,
  formatNumber,
  goBack,
  largestBy,
  openTab,
  pageState,
  pageTest,
  press,
  slowDown,
  textsOf,
  tooltipOf,
} from "./driving.js";
import {
  TRACE_WITH_DWARF,
  corpusTrace,
  gpmuJson,
  makeSample,
  settled,
} from "./harness.js";

const SAMPLE = makeSample("sample", "--iterations", "16");
const GEMM = corpusTrace("gfx950_aiter_fp4_gemm");

/** The GEMM's wait for twenty loads, of which only two make it stall. */
const LONG_WAIT = 0x1f50;

/** Returns the sample's events of one iteration of one wave. */
function iterationEvents(wave, iteration) {
  const choice = ["--wave", String(wave), "--iteration", String(iteration)];
  return gpmuJson("trace", "events", SAMPLE, ...choice);
}

pageTest(
  "a wait marks the loads that 'trace deps' blames, and leads to them",
  [GEMM],
  NEEDS_CORPUS,
  async (page, open) => {
    const loads = gpmuJson("trace", "deps", GEMM).filter(
      ({ vaddr }) => vaddr === LONG_WAIT,
    );
    const blamed = loads.filter(({ stall }) => stall > 0);
    blamed.sort((a, b) => b.stall - a.stall);
    assert.deepEqual([loads.length, blamed.length], [20, 2]);

    await open({ view: "code", find: formatAddress(LONG_WAIT) });
    assert.equal(await page.locator("path.wait").count(), blamed.length);
    const entries = await textsOf(page, ".waits > .partner");
    for (const [index, { source_vaddr, stall }] of blamed.entries()) {
      assert.ok(entries[index].startsWith(formatAddress(source_vaddr)));
      assert.ok(entries[index].includes(`${formatNumber(stall)} cycles`));
    }
    await assertShows(page, ".waits", "18 other instructions");

    await act(page, page.click(".waits .partner a"));
    const address = formatAddress(blamed[0].source_vaddr);
    assert.equal(await chosenAddress(page), address);
    await assertShows(page, ".waits", formatAddress(LONG_WAIT));
  },
);

pageTest(
  "the code has arrows, inline stacks, a pin and a history",
  [SAMPLE],
  {},
  async (page, open) => {
    await open({ view: "code" });
    await act(page, page.click(".isa .line >> text=s_waitcnt vmcnt(1)"));
    const wait = await chosenAddress(page);
    assert.equal(await page.locator("path.wait").count(), 1);
    assert.equal(await page.locator("path.branch").count(), 1);
    assert.match(
      await tooltipOf(page, ".isa .chosen", { position: { x: 200, y: 5 } }),
      /tiled_gemm.hip:8\ninlined into tiled_gemm.hip:27/,
    );

    // The arrow runs along the left edge of its box.
    const load = await page.textContent(".isa .blamed .address");
    const box = await page.locator("path.wait").boundingBox();
    await act(page, page.mouse.click(box.x + 4, box.y + box.height / 2));
    assert.equal(await chosenAddress(page), load);
    await goBack(page);

    await act(page, page.click(".source .line >> text=__syncthreads"));
    const pinned = ["s_waitcnt lgkmcnt(0)", "s_barrier"];
    assert.deepEqual(await textsOf(page, ".isa .pinned .text"), pinned);
    await act(page, page.click(".isa .pinned:not(.chosen) .text"));
    assert.deepEqual(await textsOf(page, ".isa .pinned .text"), pinned);

    await goBack(page);
    await goBack(page);
    assert.equal(await chosenAddress(page), wait);
  },
);

pageTest(
  "the source opens at its costliest line, with the cycles of 'trace stats'",
  [TRACE_WITH_DWARF],
  NEEDS_CORPUS,
  async (page, open) => {
    const rows = gpmuJson("trace", "stats", TRACE_WITH_DWARF, "--by", "source");
    const worst = largestBy(rows, "share_percent");
    await open({ view: "code" });
    const line = page.locator(".source .line", {
      has: page.locator(`.address:text-is("${worst.line}")`),
    });
    const box = await line.boundingBox();
    const list = await page.locator(".source .list").boundingBox();
    assert.ok(list.y <= box.y && box.y < list.y + list.height);
    const compact = new Intl.NumberFormat("en", {
      notation: "compact",
      maximumSignificantDigits: 3,
    });
    assert.equal(
      await line.locator(".figure").textContent(),
      compact.format(worst.inclusive),
    );
  },
);

pageTest(
  "an iteration names its loop, and its figures are those of the range",
  [SAMPLE],
  {},
  async (page, open) => {
    await open({ view: "code" });
    await act(page, page.selectOption("select[aria-label=SE]", "1"));
    await act(page, page.selectOption("select[aria-label=Slot]", "2"));
    const waves = gpmuJson("trace", "waves", SAMPLE);
    const { wave, se, slot } = waves[(await pageState(page)).wave];
    assert.deepEqual([se, slot], [1, 2]);

    await act(page, page.selectOption("[aria-label=Figures]", "iteration"));
    await act(page, page.click("[aria-label='Next iteration']"));
    const events = iterationEvents(wave, 1);
    const start = events.find(({ text }) => text === "s_ttracedata");
    const { from, to } = await pageState(page);
    assert.equal(from, start.time);
    await assertShows(page, ".loop", `loop ${formatAddress(start.vaddr)} to`);
    const cycles = `in the cycles ${formatNumber(from)} to ${formatNumber(to)}`;
    await assertShows(page, ".isa .scope", cycles);

    const wait = events.find(({ text }) => text === "s_waitcnt vmcnt(1)");
    await act(page, page.click(".isa .line >> text=s_waitcnt vmcnt(1)"));
    const figures = `hits 1 · latency ${formatNumber(wait.duration)} ·`;
    await assertShows(page, ".inspector .instruction", figures);

    await openTab(page, "Flame graph");
    assert.equal(
      await tooltipOf(page, ".flame button"),
      `all\n${formatNumber(to - from)}, 100%`,
    );
  },
);

pageTest(
  "no key is lost over a slow link",
  [SAMPLE],
  {},
  async (page, open) => {
    await open({ view: "code" });
    await press(page, ".");
    await slowDown(page);
    for (let count = 0; count < 10; count++) {
      await page.keyboard.press(".");
    }
    await settled(page);
    assert.equal((await pageState(page)).iteration, 10);

    await open({ view: "code", line: 1 });
    await page.fill("input[type=search]", "v");
    for (let count = 0; count < 10; count++) {
      await page.keyboard.press("Enter");
    }
    await settled(page);
    assert.match(await page.textContent(".matches"), /^10 of \d+$/);
  },
);

pageTest(
  "the search survives a change of view, and its count follows the choice",
  [SAMPLE],
  {},
  async (page, open) => {
    const stats = gpmuJson("trace", "stats", SAMPLE);
    const waits = stats.filter(({ text }) => text.includes("s_waitcnt"));
    await open({ view: "code" });
    await page.fill("input[type=search]", "S_WAITCNT");
    await press(page, "Enter", "Enter");
    assert.equal(await page.textContent(".matches"), `2 of ${waits.length}`);
    assert.equal(await chosenAddress(page), formatAddress(waits[1].vaddr));

    await openTab(page, "Hotspots");
    await openTab(page, "Code");
    assert.equal(await page.inputValue("input[type=search]"), "S_WAITCNT");
    await press(page, "j");
    assert.equal(await page.textContent(".matches"), `${waits.length} matches`);
  },
);

pageTest(
  "J stops at the last instruction",
  [SAMPLE],
  {},
  async (page, open) => {
    const last = formatAddress(gpmuJson("trace", "stats", SAMPLE).at(-1).vaddr);
    await open({ view: "code", find: last });
    await press(page, "j", "j");
    assert.equal(await chosenAddress(page), last);
  },
);

pageTest("a pane resizes and closes", [SAMPLE], {}, async (page, open) => {
  const listingWidth = async () =>
    (await page.locator(".isa").boundingBox()).width;
  await open({ view: "code" });
  const atFirst = await listingWidth();

  await page.focus("[aria-label='Resize Source']");
  await press(page, "ArrowLeft", "ArrowLeft");
  const afterKeys = await listingWidth();
  assert.ok(afterKeys > atFirst);

  const edge = await page.locator("[aria-label='Resize Source']").boundingBox();
  await page.mouse.move(edge.x + edge.width / 2, edge.y + 50);
  await page.mouse.down();
  await page.mouse.move(edge.x + edge.width / 2 - 100, edge.y + 50);
  await act(page, page.mouse.up());
  const afterDrag = await listingWidth();
  assert.ok(Math.abs(afterDrag - afterKeys - 100) < 5, String(afterDrag));

  await act(page, page.click("[aria-label='Close Source']"));
  assert.ok((await listingWidth()) > afterDrag);
  await act(page, page.reload());
  await act(page, page.click("[aria-label='Open Source']"));
  assert.ok(Math.abs((await listingWidth()) - afterDrag) < 2);
});
