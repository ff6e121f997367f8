/** The bar above the views of a thread trace, which chooses a wave, a range and an iteration. */

import { ask, stepper, whenChanged } from "./api.js";
import { button, dropDown, fill, make, plainChoices, span } from "./dom.js";
import { clamp, formatAddress, formatNumber } from "./format.js";
import { linkTo } from "./links.js";
import { correct, navigate, showingCycles, state } from "./state.js";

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
  /** The text after the iteration, which names its loop. It is empty until one has been shown. */
  #loopLabel = span("faint loop");
  #waveChooser = span("group");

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
    if (this.#hasWaves) {
      this.#updateWaveChooser();
      this.#updateLoop();
    }
  }

  /** Shows a later or an earlier iteration. The first step shows the chosen iteration itself. */
  stepIteration = stepper(async (steps) => {
    const firstStep = state.loop === null ? Math.sign(steps) : 0;
    if (this.#hasWaves) {
      await this.#showIteration(state.iteration + steps - firstStep);
    }
  });

  /** Makes the controls of the range of cycles. */
  #rangeGroup() {
    const showAll = () => navigate(showingCycles(null, null));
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
      this.#loopLabel,
    );
  }

  /**
   * Moves the start of the range, and its end too if the range would be empty.
   * @param {number} cycle
   */
  #setFrom(cycle) {
    const to = Math.max(state.to ?? this.#lastCycle, cycle + 1);
    navigate(showingCycles(cycle, to));
  }

  /**
   * Moves the end of the range, and its start too if the range would be empty.
   * @param {number} cycle
   */
  #setTo(cycle) {
    const from = clamp(state.from ?? this.#firstCycle, 0, cycle - 1);
    navigate(showingCycles(from, Math.max(cycle, 1)));
  }

  /** Sets the range to the lifetime of the chosen wave. */
  #showWaveLifetime() {
    navigate(showingCycles(this.#wave?.begin ?? null, this.#wave?.end ?? null));
  }

  /**
   * Sets the range to one iteration of the loop around the chosen instruction, or else of the loop
   * that was stepped before.
   * @param {number} wanted
   */
  async #showIteration(wanted) {
    const found = await ask("pass", {
      iteration: clamp(wanted, 0, MAX_ITERATION),
      line: state.line,
      header: state.loop,
    });
    if (found) {
      const { iteration, from, to, header } = found;
      navigate({ iteration, from, to, loop: header });
    } else {
      fill(this.#loopLabel, "This wave has no loop.");
    }
  }

  /** Names the loop that is stepped. While the figures are an iteration's, so is the range. */
  #updateLoop = whenChanged(
    () => [state.wave, state.loop, state.iteration, state.mode === "iteration"],
    async () => {
      const { loop, iteration, line, mode } = state;
      if (loop === null && mode !== "iteration") {
        fill(this.#loopLabel);
        return;
      }
      const found = await ask("pass", { iteration, line: loop ?? line });
      const isCurrent = loop === state.loop && iteration === state.iteration;
      if (!found) {
        fill(this.#loopLabel, "This wave has no loop.");
        correct({ ...showingCycles(state.from, state.to), loop: null });
        return;
      }
      const [first, last] = found.addresses.map(formatAddress);
      const header = linkTo(
        { kind: "instruction", run: null, line: found.header },
        `${first} to ${last}`,
      );
      const count = formatNumber(found.count);
      fill(this.#loopLabel, `of ${count} in the loop `, header);
      if (isCurrent && state.mode === "iteration") {
        const { from, to } = found;
        correct({ from, to, loop: found.header, iteration: found.iteration });
      }
    },
  );

  /** Fills the chooser with the coordinates of the chosen wave. */
  #updateWaveChooser = whenChanged(
    () => [state.wave],
    async () => {
      const choices = await ask("wave");
      if (choices) {
        this.#wave = choices.wave;
        fill(this.#waveChooser, ...waveInputs(choices));
      }
    },
  );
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
  if (!found) {
    return;
  }
  // A range that the wave is not in would leave all its figures blank, so the range follows it.
  const { wave, begin, end } = found.wave;
  const isInRange = begin < (state.to ?? Infinity) && (state.from ?? 0) < end;
  const range = isInRange ? {} : { from: begin, to: end };
  navigate({ wave, se: null, cu: null, ...range });
}
