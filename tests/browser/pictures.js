// pictures.js FOLDER: takes a screenshot of every view, on a laptop's screen and on a large one.

import {
  LAPTOP_SCREEN,
  corpusTrace,
  launchBrowser,
  makeRecording,
  makeSample,
  settled,
  withPage,
} from "./harness.js";

const SCREENS = {
  laptop: { viewport: LAPTOP_SCREEN, colorScheme: "light" },
  large: { viewport: { width: 2560, height: 1400 }, colorScheme: "dark" },
};

/** These show a temporary, a plot, a single number and an error. */
const DEFINITIONS = `_all := sum[ACTIVE_INST_VALU + ACTIVE_INST_LDS, axis=[SE,CU]]
lds% := 100 * sum[ACTIVE_INST_LDS, axis=[SE,CU]] / _all
peak := max[_all]
wrong := sum[LDS_HIT]`;

/** The arguments of `gpmu view`, each with the states to take pictures of. */
const SUBJECTS = {
  sample: {
    args: [makeSample("sample")],
    states: [
      { view: "code", line: 10, from: 2000, to: 7000 },
      { view: "counters", definitions: DEFINITIONS },
      { view: "flame", stacking: "inline" },
      { view: "global" },
      { view: "unit", line: 10, from: 2000, to: 7000 },
    ],
  },
  gemm: {
    args: [
      corpusTrace("gfx950_aiter_fp4_gemm_bn64"),
      corpusTrace("gfx950_aiter_fp4_gemm"),
    ],
    states: [
      {},
      { view: "unit" },
      { view: "unit", from: 60000, to: 60500 },
      { view: "pipes", from: 50000, to: 80000 },
      { view: "hotspots" },
      { view: "compare" },
    ],
  },
  rdna: {
    args: [corpusTrace("gfx1100_tinygrad_gemm3")],
    states: [{ view: "unit" }, { view: "code", line: 60 }],
  },
  app: {
    args: [makeRecording("app.gpmu")],
    states: [{}, { view: "timeline" }, { view: "kernels" }],
  },
};

/** Takes the pictures of one subject. Their paths are `prefix`, a number and `.png`. */
function takePictures(browser, { args, states }, screen, prefix) {
  const visitStates = async (page, open) => {
    for (const [index, state] of states.entries()) {
      await open(state);
      await settled(page);
      await page.screenshot({ path: `${prefix}${index}.png` });
    }
  };
  return withPage(browser, args, visitStates, screen);
}

const folder = process.argv[2];
const browser = await launchBrowser();
for (const [screenName, screen] of Object.entries(SCREENS)) {
  for (const [subjectName, subject] of Object.entries(SUBJECTS)) {
    const prefix = `${folder}/${screenName}-${subjectName}-`;
    await takePictures(browser, subject, screen, prefix);
  }
}
await browser.close();
