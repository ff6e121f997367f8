// Drives the view of a thread trace's counters, and its editor.

import assert from "node:assert/strict";
import {
  NEEDS_CORPUS,
  act,
  answerTo,
  assertShows,
  formatNumber,
  pageState,
  pageTest,
  textsOf,
} from "./driving.js";
import { corpusTrace, gpmuJson, makeSample } from "./harness.js";

const SAMPLE = makeSample("sample");
const PERFMON = corpusTrace("gfx950_wave_gemm_perfmon");

pageTest(
  "the editor derives counters, shows errors in place, loads and saves",
  [SAMPLE],
  {},
  async (page, open) => {
    await open({ view: "counters" });
    const definition = "total := sum[ACTIVE_INST_LDS]";
    const typed = `${definition}\nbad := 1 + nothing`;
    await act(page, page.fill("textarea", typed));
    const [total] = gpmuJson("trace", "counters", SAMPLE, "-e", definition);
    await assertShows(page, ".numbers", `total = ${formatNumber(total.sum)}`);
    assert.equal(await page.textContent(".definitions u"), "nothing");

    // The file has a byte order mark and the line end of Windows.
    const text = "\ufeffL1_BW% := sum[ACTIVE_INST_LDS, axis=[SE,CU]]\r\n";
    const file = {
      name: "a.def",
      mimeType: "text/plain",
      buffer: Buffer.from(text),
    };
    await act(page, page.setInputFiles("input[type=file]", file));
    await act(page, page.click("#notice >> text=Undo"));
    assert.equal(await page.inputValue("textarea"), typed);

    await act(page, page.setInputFiles("input[type=file]", file));
    await act(page, page.click(".checks >> text=L1_BW%"));
    assert.equal((await pageState(page)).hide, "L1_BW%");
    assert.ok(await page.isVisible(".checks input:focus"));

    const download = page.waitForEvent("download");
    await page.click("text=Save");
    const saved = await (await download).path();
    const [derived] = gpmuJson("trace", "counters", SAMPLE, "--derived", saved);
    assert.equal(derived.name, "L1_BW%");
  },
);

pageTest(
  "no value of a definition is dropped",
  [PERFMON],
  NEEDS_CORPUS,
  async (page, open) => {
    const [{ name }] = gpmuJson("trace", "counters", PERFMON);
    await open({ view: "counters" });
    const plotsOf = async (definitions) => {
      const { rows } = await answerTo(page, "rows/counters", () =>
        page.fill("textarea", definitions),
      );
      return rows.map(({ label }) => label);
    };

    const byEngine = `engines := sum[${name}, axis=[CU,XCC]]`;
    const plots = await plotsOf(byEngine);
    const engines = plots.filter((label) => label.startsWith("engines"));
    assert.equal(engines.length, 32);

    // A line that is no definition is an error of its own, and leaves the plots alone.
    assert.deepEqual(await plotsOf(`${byEngine}\n${name}`), plots);
    await assertShows(page, ".problem", "Line 2");

    // A value without a time is listed, and its parts add up to the command line's sum.
    const totals = `totals := sum[${name}, axis=TIME]`;
    await plotsOf(totals);
    const [{ sum }] = gpmuJson("trace", "counters", PERFMON, "-e", totals);
    let shown = 0;
    for (const line of await textsOf(page, ".numbers div")) {
      shown += Number(line.split(" = ")[1].replaceAll(",", ""));
    }
    assert.equal(shown, sum);
  },
);
