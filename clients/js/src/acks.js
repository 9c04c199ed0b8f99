// Telling the gateway what the application has finished with. An ack covers all before it, so only the latest is sent.

import { isHidden } from "./page.js";
import { Timer } from "./timing.js";

export class Acks {
  #calls;
  #due = new Map();
  #inFlight = new Map();
  #barred = new Set();
  #timer = new Timer();

  constructor(calls) {
    this.#calls = calls;
  }

  handled(channel, id) {
    if (this.#barred.has(channel)) return;
    this.#due.set(channel, id);
    if (!this.#timer.isSet) this.#timer.set(0, () => this.flush());
  }

  /** Any later ack would cover the message that failed. */
  failed(channel) {
    this.#barred.add(channel);
  }

  /** A hidden tab sends none, so that the backend can tell that nobody has seen the message. */
  flush() {
    this.#timer.clear();
    if (isHidden()) return;
    for (const [channel, id] of this.#due) {
      if (this.#inFlight.has(channel)) this.#calls.cancel(this.#inFlight.get(channel));
      // A refusal means that the log was reset or the conversation left, and then there is nothing to ack.
      const done = () => this.#inFlight.delete(channel);
      this.#inFlight.set(channel, this.#calls.add("ack", { channel, id }, done, { timeout: Infinity }));
    }
    this.#due.clear();
  }

  stop() {
    this.#timer.clear();
  }
}
