// pictures.js FOLDER: takes a screenshot of every view, at two widths and in both themes.

import {
  TRACE_WITH_DWARF,
  TWO_RANKS,
  WORKLOAD,
  corpusTrace,
  launchBrowser,
  makeRecording,
  makeRecordingOfEight,
  makeSample,
  withPage,
} from "./harness.js";

const VIEWPORTS = [
  { width: 1024, height: 768 },
  { width: 1920, height: 1080 },
];
const THEMES = ["light", "dark"];

/** These show a temporary, a plot, a single number and an error. */
const DEFINITIONS = `_all := sum[ACTIVE_INST_VALU + ACTIVE_INST_LDS, axis=[SE,CU]]
lds% := 100 * sum[ACTIVE_INST_LDS, axis=[SE,CU]] / _all
peak := max[_all]
wrong := sum[LDS_HIT]`;

const ROOFLINE_RECORDING = {
  gpu: "gfx942",
  record: ["-m", "default,roofline"],
  app: ["--steps", "2", "--scale", "300"],
};

/** The arguments of `gpmu view`, each with the states to take pictures of. */
const SUBJECTS = {
  run: {
    args: [TWO_RANKS],
    states: [
      {},
      { view: "timeline" },
      { view: "timeline", start: 20e6, end: 21e6, call: 600 },
      { view: "kernels" },
    ],
  },
  workload: {
    args: [WORKLOAD],
    states: ["sol", "memory", "counters", "code"].map((tab) => ({
      view: "kernels",
      tab,
    })),
  },
  gemm: {
    args: [
      corpusTrace("gfx950_aiter_fp4_gemm_bn64"),
      corpusTrace("gfx950_aiter_fp4_gemm"),
    ],
    states: [
      { view: "code", find: "0x1f50" },
      { view: "unit", from: 60000, to: 60500 },
      { view: "pipes", from: 50000, to: 80000 },
      { view: "global" },
      { view: "hotspots" },
      { view: "compare" },
    ],
  },
  rdna: {
    args: [TRACE_WITH_DWARF],
    states: [{ view: "code" }, { view: "flame", stacking: "source" }],
  },
  sample: {
    args: [makeSample("sample")],
    states: [{}, { view: "counters", definitions: DEFINITIONS }],
  },
  eight: {
    args: [makeRecordingOfEight("eight.gpmu")],
    states: [{ view: "timeline" }],
  },
  roofline: {
    args: [makeRecording("roofline.gpmu", ROOFLINE_RECORDING)],
    states: [{ view: "kernels", tab: "roofline" }],
  },
};

/** Takes the pictures of one subject. Their paths are `prefix`, a number and `.png`. */
function takePictures(browser, { args, states }, screen, prefix) {
  const visitStates = async (page, open) => {
    for (const [index, state] of states.entries()) {
      await open(state);
      await page.screenshot({ path: `${prefix}${index}.png` });
    }
  };
  return withPage(browser, args, visitStates, screen);
}

const folder = process.argv[2];
const browser = await launchBrowser();
for (const viewport of VIEWPORTS) {
  for (const colorScheme of THEMES) {
    for (const [name, subject] of Object.entries(SUBJECTS)) {
      const prefix = `${folder}/${viewport.width}-${colorScheme}-${name}-`;
      await takePictures(browser, subject, { viewport, colorScheme }, prefix);
    }
  }
}
await browser.close();
