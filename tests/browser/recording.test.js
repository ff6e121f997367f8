// Drives the views of recordings of the simulator, and compares them with the command line.

import assert from "node:assert/strict";
import {
  KERNEL_COLUMNS,
  act,
  answerTo,
  assertSameRows,
  assertShows,
  checkFindings,
  drag,
  follow,
  openTab,
  pageState,
  pageTest,
  press,
  printedRows,
  shownRows,
  textsOf,
  timelineX,
} from "./driving.js";
import { gpmuJson, makeRecording, makeRecordingOfEight } from "./harness.js";

/** The kernels are long enough to have polls to themselves, even on a busy machine. */
const LONG_KERNELS = ["--steps", "3", "--scale", "300"];

const ONE = makeRecording("one.gpmu", { app: LONG_KERNELS });
const EIGHT = makeRecordingOfEight("eight.gpmu");

/** A roofline needs more counters than the GPU has, so they take turns. */
const MULTIPLEXED = makeRecording("turns.gpmu", {
  gpu: "gfx942",
  record: ["-m", "roofline"],
  app: LONG_KERNELS,
});

/** The plots are compared with the first poll that ends within a multiple of this time. */
const POLL_SEARCH_NS = 2e6;

/** Returns the nanosecond at which a step starts on a GPU. Each step starts with a GEMM. */
function startOfStep(file, gpu, number) {
  const steps = gpmuJson("kernels", file, "--by", "step", "--gpu", gpu);
  return steps.find(({ step }) => step === number).offset_ns;
}

/** Opens a state of the timeline, and returns the rows that the page got for it. */
function openTimeline(page, open, state) {
  return answerTo(page, "rows/recording", () =>
    open({ view: "timeline", ...state }),
  );
}

pageTest(
  "a recording has its findings, kernels and heat map",
  [ONE],
  {},
  async (page, open) => {
    await open({});
    const [finding] = await checkFindings(page, ONE);
    await act(page, page.click(".finding .evidence"));
    const chosen = await page.textContent(".kernel-table .chosen td");
    assert.equal(chosen, finding.kernel);
    assertSameRows(
      await shownRows(page, ".kernel-table"),
      printedRows("kernels", ONE),
      KERNEL_COLUMNS,
    );

    // The simulated gfx1201 has 4 shader engines, with 8 WGPs each.
    await openTab(page, "Timeline");
    assert.equal(await page.locator(".heat").count(), 4);
    assert.equal(await page.locator(".heat div").count(), 32);
  },
);

pageTest(
  "the findings about engines and LDS lead to their figures",
  [ONE],
  {},
  async (page, open) => {
    const { findings } = gpmuJson("report", ONE);
    const evidence = {
      imbalance: "times the mean",
      "lds-conflicts": "bank conflicts",
    };
    for (const [kind, text] of Object.entries(evidence)) {
      const index = findings.findIndex((finding) => finding.kind === kind);
      await open({});
      await act(page, page.locator(".finding .evidence").nth(index).click());
      assert.equal((await pageState(page)).kernel, findings[index].kernel);
      await assertShows(page, ".kernel .content", text);
    }
  },
);

pageTest(
  "the kernels have different colours, and a hover and a click find one",
  [ONE],
  {},
  async (page, open) => {
    const end = startOfStep(ONE, "0", 3);
    await open({ view: "timeline", start: 0, end });
    const kernels = gpmuJson("kernels", ONE).map(({ name }) => name);
    assert.deepEqual(await textsOf(page, ".legend a"), kernels);
    const colours = await page.$$eval(".legend span:has(a) i", (swatches) =>
      swatches.map((swatch) => getComputedStyle(swatch).backgroundColor),
    );
    assert.equal(new Set(colours).size, kernels.length);

    // The pointer goes down through the second GEMM's time, until it is over a kernel.
    const x = await timelineX(page, startOfStep(ONE, "0", 2) / end + 0.01);
    const { y: top, height } = await page.locator(".rows").boundingBox();
    let name;
    for (let y = top; !kernels.includes(name) && y < top + height; y += 10) {
      await act(page, page.mouse.move(x, y));
      name = (await page.textContent("#tip")).split("\n")[0];
    }
    await page.mouse.down();
    await act(page, page.mouse.up());
    assert.equal(name, "gemm");
    assert.equal(await page.textContent(".whole-name"), name);
    await follow(page, ".selection", "Its panels");
    assert.equal(await page.textContent(".kernel-table .chosen td"), name);
  },
);

pageTest(
  "metrics are plotted with their units, and raw counters on request",
  [EIGHT],
  {},
  async (page, open) => {
    const { rows } = await openTimeline(page, open, { gpus: 3 });
    const units = Object.fromEntries(rows.map((row) => [row.label, row.unit]));
    assert.equal(units.occupancy, "%");
    assert.equal(units["L2 hits"], "%");
    assert.equal(units.power, "W");
    assert.ok(!Object.hasOwn(units, "sq_waves"));

    await page.click("button:has-text('plots')");
    const more = await answerTo(page, "rows/recording", () =>
      page.check("label[title=sq_waves] input"),
    );
    assert.equal(more.rows.length, rows.length + 1);
    assert.ok(more.rows.some(({ label }) => label === "sq_waves"));
  },
);

pageTest(
  "one of eight GPUs can be chosen, and has the command line's figures",
  [EIGHT],
  {},
  async (page, open) => {
    await open({});
    await checkFindings(page, EIGHT);
    await openTab(page, "Timeline");
    const labels = await textsOf(page, ".heat .clip");
    assert.equal(new Set(labels).size, labels.length);
    assert.ok(labels.length <= 32);

    await page.click("button:has-text('All 8 GPUs')");
    await act(page, page.check(".choices >> text=amdgpu_pmu_3"));
    await press(page, "Escape");
    const headings = await textsOf(page, ".rows .heading");
    const named = headings.join().match(/amdgpu_pmu_\d/g);
    assert.deepEqual(new Set(named), new Set(["amdgpu_pmu_3"]));

    const start = startOfStep(EIGHT, "3", 2);
    const end = startOfStep(EIGHT, "3", 4);
    await open({ view: "timeline", gpus: 3, start, end });
    await drag(page, 0.1, 0.8);
    const { since, until } = await pageState(page);
    const times = ["--from", `${since}ns`, "--to", `${until}ns`];
    const part = [EIGHT, "--gpu", "3", ...times];
    assertSameRows(
      await shownRows(page, ".selection section:has(h2:text('Kernels'))"),
      printedRows("kernels", ...part),
      KERNEL_COLUMNS,
    );
    await checkMetrics(page, part);

    await press(page, "Escape");
    await openTab(page, "Kernels");
    assertSameRows(
      await shownRows(page, ".kernel-table"),
      printedRows("kernels", EIGHT, "--gpu", "3"),
      KERNEL_COLUMNS,
    );
  },
);

/** The metrics that are checked, each by the label of its plot. */
const METRICS = {
  occupancy: "occupancy_percent",
  "L2 hits": "l2_hit_percent",
};

/** Returns the rows of `gpmu kernels --by gpu` for those metrics. */
function metricRows(part) {
  const names = Object.values(METRICS).join();
  return gpmuJson("kernels", ...part, "--by", "gpu", "-m", names);
}

/** Checks the metrics of the selected range against the command line. */
async function checkMetrics(page, part) {
  const shown = await shownRows(page, ".selection section:nth-child(2)");
  for (const { metric, value } of metricRows(part)) {
    const row = shown.find(({ name }) => name === metric);
    const text = row.amdgpu_pmu_3;
    const decimals = text.split(".")[1].length;
    assert.equal(text, value.toFixed(decimals), metric);
  }
}

pageTest(
  "a plot of one microsecond has the command line's value",
  [EIGHT],
  {},
  async (page, open) => {
    await open({ view: "timeline", gpus: 3, search: "stream_copy" });
    await page.focus("input[type=search]");
    const { found } = await answerTo(page, "match", () => press(page, "Enter"));
    const start = Math.round((found.span[0] + found.span[1]) / 2);
    const end = start + 1000;
    const { rows } = await openTimeline(page, open, { gpus: 3, start, end });

    // The command line counts the polls that end in its range. On a busy machine, the first of
    // them may have no counts.
    let expected = [];
    for (let to = end; expected.length < 2; to += POLL_SEARCH_NS) {
      const times = ["--from", `${start}ns`, "--to", `${to}ns`];
      const metrics = metricRows([EIGHT, "--gpu", "3", ...times]);
      expected = metrics.filter(({ value }) => value !== null);
    }
    for (const [label, name] of Object.entries(METRICS)) {
      const [plotted] = rows.find((row) => row.label === label).values;
      const { value } = expected.find(({ metric }) => metric === name);
      const error = Math.abs(plotted - value);
      assert.ok(error <= 0.01 * value, `${label}: ${plotted} is not ${value}`);
    }
  },
);

pageTest(
  "time in which a counter was not counted is not drawn as zero",
  [MULTIPLEXED],
  {},
  async (page, open) => {
    const { rows } = await openTimeline(page, open, {});
    const plots = rows.filter(({ unit }) => unit === "GB/s");
    assert.ok(plots.length > 0);
    for (const { label, values } of plots) {
      const quarter = values.length / 4;
      assert.ok(values.slice(quarter, -quarter).includes(null), label);
    }
    await assertShows(page, ".legend", "not measured");
    await assertShows(page, ".timeline .note", "The counters took turns");
  },
);

pageTest(
  "the roofline has a dot for each level, at the report's intensity",
  [MULTIPLEXED],
  {},
  async (page, open) => {
    const [{ roofline }] = gpmuJson("report", MULTIPLEXED).panels;
    const levels = roofline.roofs.slice(1);
    await open({ view: "kernels", kernel: "gemm", tab: "roofline" });
    const ticks = await page.$$eval(".roofline text", (texts) =>
      texts
        .filter((text) => text.style.textAnchor === "middle")
        .map((text) => ({
          x: text.x.baseVal[0].value,
          power: Math.log10(text.textContent.replaceAll(",", "")),
        })),
    );
    const dots = await page.$$eval(".roofline circle", (circles) =>
      circles.map((circle) => circle.cx.baseVal.value),
    );
    assert.ok(levels.length > 0);
    assert.equal(dots.length, levels.length);
    const [first, second] = ticks;
    const powerPerPixel = (second.power - first.power) / (second.x - first.x);
    for (const [index, { level, flop_per_byte }] of levels.entries()) {
      const power = first.power + (dots[index] - first.x) * powerPerPixel;
      assert.ok(Math.abs(power - Math.log10(flop_per_byte)) < 0.001, level);
    }
  },
);
