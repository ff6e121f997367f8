// pictures.js FOLDER: a screenshot of every view, at a laptop's size and at a large one.

import {
  launch,
  real,
  recording,
  sample,
  settled,
  withPage,
} from "./harness.js";

const [browser, definitions] = [
  await launch(),
  "_all := sum[ACTIVE_INST_VALU + ACTIVE_INST_LDS, axis=[SE,CU]]\nlds% := 100 * sum[ACTIVE_INST_LDS, axis=[SE,CU]] / _all\npeak := max[_all]\nwrong := sum[LDS_HIT]",
];
const gemm = real("raw/gfx950_aiter_fp4_gemm");
const CAPTURES = {
  sample: [
    [sample("sample")],
    [
      { view: "code", line: 10, from: 2000, to: 7000 },
      { view: "counters", definitions },
      { view: "flame", stacking: "inline" },
      { view: "global" },
      { view: "unit", line: 10, from: 2000, to: 7000 },
    ],
  ],
  gemm: [
    [`${gemm}_bn64`, gemm],
    [
      {},
      { view: "unit" },
      { view: "unit", from: 60000, to: 60500 },
      { view: "pipes", from: 50000, to: 80000 },
      { view: "hotspots" },
      { view: "compare" },
    ],
  ],
  rdna: [
    [real("raw/gfx1100_tinygrad_gemm3")],
    [{ view: "unit" }, { view: "code", line: 60 }],
  ],
  app: [
    [recording("app.gpmu")],
    [{}, { view: "timeline" }, { view: "kernels" }],
  ],
};
for (const [size, width, height, colorScheme] of [
  ["laptop", 1366, 768, "light"],
  ["large", 2560, 1400, "dark"],
]) {
  for (const [name, [words, states]] of Object.entries(CAPTURES)) {
    const shoot = async (page, go) => {
      for (const [index, state] of states.entries()) {
        await go(state);
        await settled(page);
        await page.screenshot({
          path: `${process.argv[2]}/${size}-${name}-${index}.png`,
        });
      }
    };
    await withPage(browser, words, shoot, {
      viewport: { width, height },
      colorScheme,
    });
  }
}
await browser.close();
