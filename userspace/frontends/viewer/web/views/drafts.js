/**
 * A long recording is first drawn from the coarse samples that the server has at hand. This has the
 * right ones read, says so meanwhile, and then has everything drawn again.
 */

import { ask, coalesce } from "../api.js";
import { span } from "../dom.js";

/** @import { TimeAxis } from "../timeline/axis.js" */

export class Drafts {
  /** This changes whenever finer samples have been read. */
  revision = 0;
  label = span("faint");
  /** @type {TimeAxis | undefined} */
  axis;

  /** @type {Set<number | null>} */
  #wanted = new Set();
  #onRead;

  /** @param {() => void} onRead */
  constructor(onRead) {
    this.#onRead = onRead;
  }

  /**
   * Notes which GPUs an answer has drafts of, and returns the answer.
   * @template {{drafts: (number | null)[]}} Answer
   * @param {Answer} answer
   */
  note(answer) {
    for (const gpu of answer.drafts) {
      this.#wanted.add(gpu);
    }
    if (answer.drafts.length > 0) {
      this.label.textContent =
        "The plots are coarse until their samples are read…";
      this.#read();
    }
    return answer;
  }

  #read = coalesce(async () => {
    const drafts = [...this.#wanted];
    this.#wanted.clear();
    await ask("samples", { ...this.axis?.range(), drafts });
    this.label.textContent = "";
    this.revision += 1;
    this.#onRead();
  });
}
