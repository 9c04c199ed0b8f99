// Follows the end of a channel's log, by asking for what came after the last message.

import { get } from "../api.js";

export const PAGE_SIZE = 50;
const MOST_SHOWN = 200;

export class Tail {
  // As a page of history: oldest first, and whether there are older ones.
  messages = [];
  more = false;

  constructor(channel) {
    this.channel = channel;
  }

  async advance() {
    const ask = (after) => get("v1/history", { channel: this.channel, limit: PAGE_SIZE, after });
    const next = this.messages.length ? await ask(this.messages.at(-1).id) : null;
    if (!next || next.more || next.gap) {
      // Starting again from the newest keeps up with any rate, and never shows a list with a hole in it.
      ({ messages: this.messages, more: this.more } = await ask());
    } else {
      const all = [...this.messages, ...next.messages];
      this.more ||= all.length > MOST_SHOWN;
      this.messages = all.slice(-MOST_SHOWN);
    }
  }
}
