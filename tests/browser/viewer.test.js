// Drives each view in Chromium, and compares its numbers with the command line's.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import {
  at,
  hasCorpus,
  launch,
  real,
  recording,
  rows,
  sample,
  serve,
  settled,
  withPage,
} from "./harness.js";

const browser = await launch();
after(() => browser.close());

const NAME = "<script>alert(1)</script>&k";
const SAMPLE = sample("sample", "--name", NAME);
const GEMM = real("raw/gfx950_aiter_fp4_gemm_bn64");
const needsCorpus = { skip: !hasCorpus && "needs the corpus" };
const hex = (address) => `0x${address.toString(16)}`;
const whole = (value) =>
  new Intl.NumberFormat(
    "en",
    Math.abs(value) >= 100
      ? { maximumFractionDigits: 0 }
      : { maximumSignificantDigits: 3 },
  ).format(value);
const state = (page) =>
  page.evaluate(async () => ({ ...(await import("./state.js")).state }));
const act = async (page, action) => action.then(() => settled(page));
const tab = (page, title) => act(page, page.click(`nav >> text="${title}"`));
const chosenAddress = (page) => page.textContent(".isa .chosen .address");

// The colours on the timeline's canvas, right of its labels.
const colours = (page) =>
  page.$eval(
    ".rows canvas",
    (canvas) =>
      [
        ...new Set(
          new Uint32Array(
            canvas
              .getContext("2d")
              .getImageData(200, 0, canvas.width - 200, canvas.height).data
              .buffer,
          ),
        ),
      ].length,
  );

async function checkFigures(page, go, input, view, options) {
  await go({ view: "code", ...view });
  const stats = rows("trace", "stats", ...input, "--hidden", ...options);
  const worst = stats.reduce((a, b) => (b.stall > a.stall ? b : a));
  await page.fill("input[type=search]", hex(worst.vaddr));
  await act(page, page.press("input[type=search]", "Enter"));
  await page.hover(".isa .chosen");
  const expected = ["hits", "latency", "stall", "idle", "hidden"]
    .map((name) => `${name} ${whole(worst[name])}`)
    .join(" · ");
  assert.ok(
    (await page.textContent("#tip")).includes(expected),
    `${options}: ${await page.textContent("#tip")} is not ${expected}`,
  );
}

for (const [name, input, options] of [
  ["the sample", [SAMPLE], {}],
  ["a real gfx950 capture", [GEMM], needsCorpus],
  [
    "a real gfx1100 capture",
    [real("raw/gfx1100_tinygrad_gemm3"), "--run", "3"],
    needsCorpus,
  ],
  [
    "a real gfx1201 capture",
    [real("raw/gfx1201_tinygrad_reduce")],
    needsCorpus,
  ],
]) {
  test(`every view of ${name} has the command line's numbers`, options, () =>
    withPage(browser, input, async (page, go) => {
      await go({});
      const [[run], report, waves] = [
        rows("trace", "runs", ...input),
        rows("report", ...input),
        rows("trace", "waves", ...input, "--align"),
      ];
      assert.ok(
        (await page.textContent(".facts")).includes(
          `events${whole(run.events)}`,
        ),
      );
      assert.equal(
        await page.textContent(".finding a"),
        report.findings[0].title,
      );
      await act(page, page.click(".finding a"));
      assert.ok(
        report.findings[0].title
          .concat(report.findings[0].evidence)
          .includes(await chosenAddress(page)),
      );

      const [from, to] = [waves[1].begin + 333, waves[1].end - 7];
      const range = ["--range", `${from}:${to}`, "--clip", "--align"];
      await checkFigures(page, go, input, {}, []);
      await checkFigures(page, go, input, { mode: "mean", from, to }, [
        "--mode",
        "mean",
        ...range,
      ]);
      await checkFigures(page, go, input, { mode: "max-wave", wave: 1 }, [
        "--mode",
        "max",
        "--wave",
        "1",
      ]);
      await checkFigures(page, go, input, { mode: "iteration", wave: 2 }, [
        "--iteration",
        "0",
        "--wave",
        "2",
      ]);

      await go({ from, to });
      for (const title of ["Compute unit", "Utilisation", "Global"]) {
        await tab(page, title);
        assert.ok((await colours(page)) > 2, title);
      }
      await tab(page, "Flame graph");
      const stats = rows("trace", "stats", ...input, "--hidden", ...range);
      await act(page, page.selectOption("select[aria-label=Cycles]", "1"));
      await page.hover(".flame div");
      assert.equal(
        await page.textContent("#tip"),
        `all\n${whole(stats.reduce((sum, one) => sum + one.latency + one.idle - one.hidden, 0))}, 100%`,
      );

      await tab(page, "Hotspots");
      const bins = rows(
        "trace",
        "hotspots",
        ...input,
        "--bins",
        `${Math.floor(1366 / 14)}`,
        ...range,
      );
      assert.equal(
        await page.locator(".histogram button").count(),
        bins.length,
      );
      await act(page, page.locator(".histogram button").nth(3).click());
      assert.equal(await chosenAddress(page), hex(bins[3].vaddr));
    }),
  );
}

test("a range inside one wait has that wait's cycles", () =>
  withPage(browser, [SAMPLE], async (page, go) => {
    const events = rows("trace", "events", SAMPLE, "--align", "--wave", "0");
    const wait = events.reduce((a, b) => (b.duration > a.duration ? b : a));
    await go({ from: wait.time + 2, to: wait.time + wait.duration - 2 });
    await tab(page, "Flame graph");
    await page.hover(".flame div");
    assert.match(await page.textContent("#tip"), /^all\n[1-9][\d,]*, 100%$/);
  }));

test("PC samples are shown as samples", () =>
  withPage(
    browser,
    [fileURLToPath(new URL("../cases/pcs", import.meta.url))],
    async (page, go) => {
      await go({});
      await tab(page, "Flame graph");
      await page.hover(".flame div");
      assert.match(await page.textContent("#tip"), /^all\n4\b/);
      assert.match(await page.textContent("body"), /samples/i);
    },
  ));

test("the timeline zooms, pans, measures and chooses, and the URL holds all that", () =>
  withPage(browser, [SAMPLE], async (page, go) => {
    await go({ view: "unit", from: 4000, to: 5000 });
    const box = await page.locator(".rows canvas").boundingBox();
    const x = (part) => box.x + 184 + part * (box.width - 184);
    await page.mouse.move(x(0.25), box.y + 28);
    await page.mouse.down();
    await page.mouse.move(x(0.75), box.y + 28, { steps: 3 });
    await act(page, page.mouse.up());
    assert.match(
      await page.getAttribute(".timeline > canvas", "aria-label"),
      /^(499|500|501) cycles$/,
    );
    await act(page, page.mouse.click(x(0.5), box.y + 28));
    const event = rows(
      "trace",
      "events",
      SAMPLE,
      "--wave",
      `${(await state(page)).wave}`,
    ).find(({ time, duration }) => time + duration > 4500);
    assert.equal(await chosenAddress(page), hex(event.vaddr));
    await act(page, page.keyboard.press("d"));
    assert.equal((await state(page)).from, 4150);
    await act(page, page.keyboard.press("a"));
    await page.mouse.wheel(0, -347);
    await page.waitForFunction(() =>
      /from=42(4[89]|5[012])/.test(location.hash),
    );
    const before = await state(page);
    await act(page, page.reload());
    assert.deepEqual(await state(page), before);

    await act(page, page.selectOption("select[aria-label=SE]", "1"));
    await act(page, page.selectOption("select[aria-label=Slot]", "2"));
    const wave = rows("trace", "waves", SAMPLE)[(await state(page)).wave];
    assert.deepEqual([wave.se, wave.slot], [1, 2]);
    for (const step of [0, 1]) {
      await act(page, page.click("[aria-label='Next iteration']"));
      const [first] = rows(
        "trace",
        "events",
        SAMPLE,
        "--wave",
        `${wave.wave}`,
        "--iteration",
        `${step}`,
      ).filter(({ text }) => text === "s_ttracedata");
      assert.equal((await state(page)).from, first.time);
    }
  }));

test("the code has arrows, inline stacks, a pin and a history", () =>
  withPage(browser, [SAMPLE], async (page, go) => {
    await go({ view: "code" });
    await act(page, page.click(".isa .line >> text=s_waitcnt vmcnt(1)"));
    assert.deepEqual(
      [
        await page.locator("path.wait").count(),
        await page.locator("path.branch").count(),
      ],
      [1, 1],
    );
    await page.hover(".isa .chosen", { position: { x: 200, y: 5 } });
    assert.match(
      await page.textContent("#tip"),
      /tiled_gemm.hip:8\ninlined into tiled_gemm.hip:27/,
    );
    await act(page, page.click(".source .line >> text=__syncthreads"));
    assert.deepEqual(
      await page.locator(".isa .pinned .text").allTextContents(),
      ["s_waitcnt lgkmcnt(0)", "s_barrier"],
    );
    await act(page, page.click("[aria-label=Back]"));
    await page.waitForFunction(
      () =>
        document.querySelector(".isa .chosen .address").textContent ===
        "0x1734",
    );
  }));

test("the editor derives counters, shows errors in place, loads and saves", () =>
  withPage(browser, [SAMPLE], async (page, go) => {
    await go({ view: "counters" });
    await act(
      page,
      page.fill(
        "textarea",
        "total := sum[ACTIVE_INST_LDS]\nbad := 1 + nothing",
      ),
    );
    const [total] = rows(
      "trace",
      "counters",
      SAMPLE,
      "-e",
      "total := sum[ACTIVE_INST_LDS]",
    );
    assert.ok(
      (await page.textContent(".side")).includes(`total = ${whole(total.sum)}`),
    );
    assert.equal(await page.textContent(".editor u"), "nothing");
    await act(
      page,
      page.setInputFiles("input[type=file]", {
        name: "a.def",
        mimeType: "text/plain",
        buffer: Buffer.from(
          "\ufeffL1_BW% := sum[ACTIVE_INST_LDS, axis=[SE,CU]]\r\n",
        ),
      }),
    );
    await act(page, page.click(".checks >> text=L1_BW%"));
    assert.equal((await state(page)).hide, "L1_BW%");
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.click("text=Save"),
    ]);
    assert.equal(
      rows("trace", "counters", SAMPLE, "--derived", await download.path())[0]
        .name,
      "L1_BW%",
    );
  }));

test("names stay text, and the theme and the keys work", () =>
  withPage(browser, [SAMPLE], async (page, go) => {
    for (const view of ["summary", "kernels"]) {
      await go({ view });
      assert.ok((await page.textContent("main")).includes(NAME), view);
      assert.equal(await page.locator("main script").count(), 0);
    }
    assert.equal(await page.textContent("mark"), "simulated");
    await page.keyboard.press("t");
    assert.equal(
      await page.$eval(
        "body",
        (body) => getComputedStyle(body).backgroundColor,
      ),
      "rgb(20, 23, 28)",
    );
    await page.keyboard.press("?");
    assert.ok(await page.isVisible("dialog >> text=Measure"));
  }));

test("a recording has its timeline, heat map and kernels", () => {
  const file = recording("app.gpmu");
  return withPage(browser, [file], async (page, go) => {
    await go({});
    await act(page, page.click(".finding a"));
    assert.equal(
      await page.textContent("tr.chosen td"),
      rows("report", file).findings[0].kernel,
    );
    const table = await page.$$eval(".page tr.link", (lines) =>
      lines.map((line) => [
        line.cells[0].textContent,
        Number(line.cells[1].textContent),
      ]),
    );
    assert.deepEqual(
      table,
      rows("kernels", file).map(({ name, calls }) => [name, calls]),
    );
    await tab(page, "Timeline");
    assert.ok((await colours(page)) > 6);
    assert.deepEqual(
      [
        await page.locator(".heat").count(),
        await page.locator(".heat div").count(),
      ],
      [4, 32],
    );
  });
});

test("two captures are compared as 'gpmu diff' does", needsCorpus, () =>
  withPage(
    browser,
    [real("raw/gfx950_aiter_fp4_gemm"), GEMM],
    async (page, go) => {
      await go({ view: "compare" });
      const moved = rows("diff", real("raw/gfx950_aiter_fp4_gemm"), GEMM).find(
        ({ vaddr_b }) => vaddr_b !== null,
      );
      assert.ok(
        (await page.textContent("tr.link")).includes(whole(moved.stall_change)),
      );
      await act(page, page.click("tr.link"));
      assert.equal(await chosenAddress(page), hex(moved.vaddr_b));
    },
  ),
);

test("the server wants its token and its host, and reads no source outside the folder", async () => {
  const capture = sample("named");
  const listing = `${capture}/ui_output_agent_0_dispatch_1/code.json`;
  const named = [
    "/build/in.hip",
    "/build/link.hip",
    "../secret.hip",
    at("secret.hip"),
  ];
  writeFileSync(
    listing,
    readFileSync(listing, "utf8").replace(
      "/sample/tiled_gemm.hip:23",
      named.map((path) => `${path}:1`).join(" -> "),
    ),
  );
  mkdirSync(at("src"));
  writeFileSync(at("src/in.hip"), "inside");
  writeFileSync(at("secret.hip"), "outside");
  symlinkSync(at("secret.hip"), at("src/link.hip"));
  const { address, stop } = await serve(capture, "--source", at("src"));
  const status = (url, headers) =>
    new Promise((resolve) =>
      request(url, { headers }, (response) =>
        resolve(response.resume().statusCode),
      ).end(),
    );
  try {
    const [root, wrong] = [
      new URL("/", address),
      address.replace(/.\/$/, "x/"),
    ];
    const answers = [
      status(address),
      status(address, { host: "localhost:1" }),
      status(root),
      status(`${root}api/status`),
      status(wrong),
      status(address, { host: "example.com" }),
      status(`${address}Cargo.toml`),
    ];
    assert.deepEqual(
      await Promise.all(answers),
      [200, 200, 403, 403, 403, 403, 404],
    );
    const text = async (file) =>
      (
        await (
          await fetch(`${address}api/source`, {
            method: "POST",
            body: JSON.stringify({ file, count: 1 }),
          })
        ).json()
      ).rows[0].text;
    const texts = await Promise.all([0, 1, 2, 3, 4].map(text));
    assert.ok(
      texts.includes("inside") && !texts.includes("outside"),
      `${texts}`,
    );
  } finally {
    stop();
  }
});
