/** The bar above the views of a thread trace, which chooses a wave, a range and an iteration. */

import { ask, coalesce } from "./api.js";
import { button, dropDown, fill, make, plainChoices, span } from "./dom.js";
import { clamp } from "./format.js";
import { navigate, state } from "./state.js";

/** @import { Status, WaveChoices, WaveDetails, WaveRequest } from "./routes.js" */

/** A larger number is taken to be this one, so that it still fits the 15 digits of the URL. */
const MAX_INPUT = 1e14;

/** A later iteration is taken to be this one, so that it still fits the server's 32 bits. */
const MAX_ITERATION = 1e9;

export class TraceControls {
  /** The first and the last cycle of the trace. */
  #firstCycle;
  #lastCycle;
  #hasWaves;

  #fromInput = numberInput("From cycle", "", (cycle) => this.#setFrom(cycle));
  #toInput = numberInput("To cycle", "", (cycle) => this.#setTo(cycle));
  #iterationInput = numberInput("Iteration", "short", (iteration) =>
    this.#showIteration(iteration),
  );
  /** The text after the iteration, such as "of 12". It is empty until one has been shown. */
  #iterationCount = span("faint");
  #waveChooser = span("group");

  /** The index of the wave that the chooser shows, or has asked for. */
  #waveIndex = -1;
  /** @type {WaveDetails | undefined} */
  #wave;

  /**
   * Makes the controls for one run.
   * @param {Status} status
   */
  constructor(status) {
    const [firstCycle, lastCycle] = status.trace?.span ?? [0, 0];
    this.#firstCycle = firstCycle;
    this.#lastCycle = lastCycle;
    this.#hasWaves = status.trace?.has_waves ?? false;
    /** The groups of controls, from left to right. */
    this.elements = this.#hasWaves
      ? [this.#waveChooser, this.#rangeGroup(), this.#iterationGroup()]
      : [this.#rangeGroup()];
  }

  /** Makes the controls follow the state. */
  update() {
    this.#fromInput.valueAsNumber = state.from ?? this.#firstCycle;
    this.#toInput.valueAsNumber = state.to ?? this.#lastCycle;
    this.#iterationInput.valueAsNumber = state.iteration;
    this.#updateWaveChooser();
  }

  /**
   * Shows a later or an earlier iteration. The first step shows the chosen iteration itself.
   * @param {number} step
   */
  stepIteration(step) {
    if (!this.#hasWaves) {
      return;
    }
    const isFirstStep = !this.#iterationCount.textContent;
    this.#showIteration(state.iteration + (isFirstStep ? 0 : step));
  }

  /** Makes the controls of the range of cycles. */
  #rangeGroup() {
    const showAll = () => navigate({ from: null, to: null });
    return span(
      "group",
      make("label", {}, "Cycles", this.#fromInput),
      make("label", {}, "to", this.#toInput),
      button("All", "Show the whole trace", showAll),
      this.#hasWaves &&
        button("Wave", "Show the chosen wave", () => this.#showWaveLifetime()),
    );
  }

  /** Makes the controls of the iteration. */
  #iterationGroup() {
    return span(
      "group",
      make("label", {}, "Iteration", this.#iterationInput),
      button("‹", "Previous iteration", () => this.stepIteration(-1)),
      button("›", "Next iteration", () => this.stepIteration(1)),
      this.#iterationCount,
    );
  }

  /**
   * Moves the start of the range, and its end too if the range would be empty.
   * @param {number} cycle
   */
  #setFrom(cycle) {
    const to = Math.max(state.to ?? this.#lastCycle, cycle + 1);
    navigate({ from: cycle, to });
  }

  /**
   * Moves the end of the range, and its start too if the range would be empty.
   * @param {number} cycle
   */
  #setTo(cycle) {
    const from = clamp(state.from ?? this.#firstCycle, 0, cycle - 1);
    navigate({ from, to: Math.max(cycle, 1) });
  }

  /** Sets the range to the lifetime of the chosen wave. */
  #showWaveLifetime() {
    navigate({
      from: this.#wave?.begin ?? this.#firstCycle,
      to: this.#wave?.end ?? this.#lastCycle,
    });
  }

  /**
   * Sets the range to one iteration of the chosen wave's loop.
   * @param {number} wanted
   */
  async #showIteration(wanted) {
    const found = await ask("pass", {
      iteration: clamp(wanted, 0, MAX_ITERATION),
      line: state.line,
    });
    if (!found) {
      this.#iterationCount.textContent = "no loop";
      return;
    }
    this.#iterationCount.textContent = `of ${found.count}`;
    navigate({ iteration: found.iteration, from: found.from, to: found.to });
  }

  /** Fills the chooser with the coordinates of the chosen wave, if that has changed. */
  #updateWaveChooser = coalesce(async () => {
    if (!this.#hasWaves || this.#waveIndex === state.wave) {
      return;
    }
    this.#waveIndex = state.wave;
    const choices = await ask("wave");
    if (choices) {
      this.#wave = choices.wave;
      fill(this.#waveChooser, ...waveInputs(choices));
    }
  });
}

/**
 * Makes an input for a whole number. It ignores text that is empty or negative.
 * @param {string} name
 * @param {string} className
 * @param {(value: number) => void} onEnter
 */
function numberInput(name, className, onEnter) {
  const input = make("input", {
    type: "number",
    min: "0",
    className,
    ariaLabel: name,
  });
  input.onchange = () => {
    if (input.valueAsNumber >= 0) {
      onEnter(Math.floor(Math.min(input.valueAsNumber, MAX_INPUT)));
    }
  };
  return input;
}

/**
 * Makes an input for each coordinate of a wave.
 * @param {WaveChoices} choices
 */
function waveInputs({ wave, engines, simds, slots, ids }) {
  const lastId = ids - 1;
  const idInput = numberInput("Wave id", "short", (id) =>
    chooseNearestWave(wave, { id: Math.min(id, lastId) }),
  );
  idInput.value = String(wave.id);
  idInput.max = String(lastId);
  return [
    dropDown("SE", plainChoices(engines), wave.se, (se) =>
      chooseNearestWave(wave, { se: Number(se) }),
    ),
    dropDown("SIMD", plainChoices(simds), wave.simd, (simd) =>
      chooseNearestWave(wave, { simd: Number(simd) }),
    ),
    dropDown("Slot", plainChoices(slots), wave.slot, (slot) =>
      chooseNearestWave(wave, { slot: Number(slot) }),
    ),
    make("label", {}, "Wave", idInput),
  ];
}

/**
 * Chooses the wave that is nearest to the current one with one coordinate changed.
 * @param {WaveDetails} current
 * @param {Partial<WaveRequest>} change
 */
async function chooseNearestWave({ se, simd, slot, id }, change) {
  // The server looks at the coordinates only if the request names no wave.
  const found = await ask("wave", {
    se,
    simd,
    slot,
    id,
    ...change,
    wave: null,
  });
  if (found) {
    navigate({ wave: found.wave.wave, se: null, cu: null });
  }
}
