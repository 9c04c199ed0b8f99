// Follows the end of a channel: its log, by asking for what came after the last message, and its live messages.

import { get } from "../api.js";

export const PAGE_SIZE = 50;
const MOST_STORED = 200;
const MOST_LIVE = 100;

export class Tail {
  // Whether the log has older messages than these.
  more = false;
  #stored = [];
  #live = new Map();

  constructor(channel) {
    this.channel = channel;
  }

  // Oldest first.
  get messages() {
    const live = [...this.#live.values()].sort((one, other) => one.time - other.time);
    // The log's order stands, whatever its times say.
    const merged = this.#stored.flatMap((message) => {
      const earlier = live.findLastIndex(({ time }) => time < message.time) + 1;
      return [...live.splice(0, earlier), message];
    });
    return [...merged, ...live];
  }

  async advance() {
    const { messages } = await get("v1/tap", { channel: this.channel });
    for (const message of messages) this.#live.set(message.serial, message);
    this.#live = new Map([...this.#live].slice(-MOST_LIVE));
    await this.#readLog();
  }

  async #readLog() {
    const ask = (after) => get("v1/history", { channel: this.channel, limit: PAGE_SIZE, after });
    const next = this.#stored.length ? await ask(this.#stored.at(-1).id) : null;
    if (!next || next.more || next.gap || next.messages.some(removesBodies)) {
      // Starting again from the newest keeps up with any rate, and never shows a list with a hole in it.
      ({ messages: this.#stored, more: this.more } = await ask());
    } else {
      const all = [...this.#stored, ...next.messages];
      this.more ||= all.length > MOST_STORED;
      this.#stored = all.slice(-MOST_STORED);
    }
  }
}

const removesBodies = ({ kind, erased }) => kind === "recall" || erased;
