// Drives the view Compare, and compares it with `gpmu diff`.

import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import {
  NEEDS_CORPUS,
  act,
  assertShows,
  chosenAddress,
  formatAddress,
  formatNumber,
  pageTest,
  textsOf,
} from "./driving.js";
import {
  corpusTrace,
  gpmuJson,
  makeRecording,
  makeSample,
  scratchPath,
} from "./harness.js";

const GEMM = corpusTrace("gfx950_aiter_fp4_gemm_bn64");
const GEMM_BASELINE = corpusTrace("gfx950_aiter_fp4_gemm");

/** Records the example program as `profile.gpmu` in a folder of its own. */
function recordInto(folder, ...options) {
  mkdirSync(scratchPath(folder));
  const app = ["--steps", "8", "--scale", "50", ...options];
  return makeRecording(`${folder}/profile.gpmu`, { app });
}

const BEFORE = recordInto("before");
const AFTER = recordInto("after", "--slow", "gemm");

pageTest(
  "two runs are told apart, and a change has its colour",
  [AFTER, BEFORE],
  {},
  async (page, open) => {
    await open({ view: "compare" });
    assert.deepEqual(await textsOf(page, ".sides a"), [
      "after/profile.gpmu",
      "before/profile.gpmu",
    ]);
    const changes = gpmuJson("diff", AFTER, BEFORE);
    const gemm = changes.find(({ name }) => name === "gemm");
    assert.equal(gemm.verdict, "faster");

    const percent = gemm.change_percent.toFixed(1);
    const headline = `One kernel is faster in B: gemm (${percent}%).`;
    assert.equal(await page.locator(".verdict").last().textContent(), headline);

    const changed = page.locator("tr.better", { hasText: "gemm" }).first();
    const cells = await changed.locator("td").allTextContents();
    assert.ok(cells.includes(percent), String(cells));
    const same = page.locator("tr", { hasText: "transpose" }).first();
    const colourOf = (row) =>
      row.evaluate((node) => getComputedStyle(node).backgroundColor);
    assert.notEqual(await colourOf(changed), await colourOf(same));

    await act(page, changed.click());
    assert.equal(await page.textContent(".kernel-table .chosen td"), "gemm");
  },
);

pageTest(
  "the instructions of two traces are compared as 'gpmu diff' does",
  [GEMM_BASELINE, GEMM],
  NEEDS_CORPUS,
  async (page, open) => {
    await open({ view: "compare" });
    assert.match(await page.textContent(".verdict"), /\d%/);
    const changes = gpmuJson("diff", GEMM_BASELINE, GEMM);
    const change = changes.find(({ vaddr_b }) => vaddr_b !== null);
    const row = page.locator("tr.link", {
      hasText: formatAddress(change.vaddr_b),
    });
    const text = await row.first().textContent();
    assert.ok(text.includes(formatNumber(change.stall_change)), text);
    await act(page, row.first().click());
    assert.equal(await chosenAddress(page), formatAddress(change.vaddr_b));
  },
);

pageTest(
  "a simulated baseline is marked beside a real capture",
  [makeSample("sample"), GEMM],
  NEEDS_CORPUS,
  async (page, open) => {
    await open({ view: "compare" });
    assert.deepEqual(await textsOf(page, "#choices mark"), ["A is simulated"]);
    await assertShows(page, ".sides > :first-child", "simulated");
    assert.equal(await page.locator(".sides mark").count(), 1);
  },
);
