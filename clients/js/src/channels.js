// The inbox and the subscriptions, and the place that each resumes from: the last message that entered the mailbox.

import { LonglineError } from "./errors.js";

export const INBOX = "$inbox";
export const PRESENCE_PREFIX = "$presence/";

export function isFilter(channel) {
  return /(^|\/)[+#](\/|$)/.test(channel);
}

export class Channels {
  inboxPlace;
  #calls;
  #mailbox;
  #events;
  #followed = new Map();
  #overflowed = new Set();

  constructor(calls, mailbox, events, inboxPlace) {
    this.#calls = calls;
    this.#mailbox = mailbox;
    this.#events = events;
    this.inboxPlace = inboxPlace;
  }

  subscribe(channel, after) {
    const known = this.#followed.get(channel);
    if (known && after !== undefined && after !== known.after) {
      throw new LonglineError("conflict", `already subscribed to ${channel}: unsubscribe first to start from elsewhere`);
    }
    if (known) return known.promise;
    const subscription = { channel, after, place: after, confirmed: false, answered: false };
    subscription.promise = new Promise((resolve, reject) => Object.assign(subscription, { resolve, reject }));
    const done = (error, result) => this.#answered(subscription, error, result);
    subscription.call = this.#calls.add("subscribe", { channel, after }, done);
    this.#followed.set(channel, subscription);
    return subscription.promise;
  }

  forget(channel) {
    const subscription = this.#followed.get(channel);
    if (!subscription) return;
    this.#followed.delete(channel);
    this.#calls.cancel(subscription.call);
    subscription.reject(new LonglineError("closed", "unsubscribed before the subscription was confirmed"));
  }

  connected(inboxPlace) {
    this.inboxPlace = inboxPlace;
    this.#overflowed.clear();
    const resuming = [...this.#followed.values()].filter((subscription) => subscription.confirmed);
    // Names go first, or a filter over one of them would bring its new messages ahead of the missed ones.
    resuming.sort((one, other) => isFilter(one.channel) - isFilter(other.channel));
    for (const subscription of resuming) this.#resume(subscription);
  }

  onMessage(message, size) {
    if (message.channel.startsWith(PRESENCE_PREFIX)) this.#tellPresence(message.data);
    else if (this.#admits(message.channel, message.id)) this.#mailbox.put("message", message, size);
  }

  onGap({ channel, reason, after }) {
    const subscription = this.#followed.get(channel);
    if (subscription && isWatch(channel)) {
      if (subscription.answered) this.#resume(subscription);
    } else if (this.#admits(channel, after)) {
      this.#mailbox.put("gap", { channel, reason });
    }
  }

  onUnsubscribed({ channel, reason }) {
    if (!this.#followed.get(channel)?.answered) return;
    this.#followed.delete(channel);
    this.#mailbox.put("unsubscribed", { channel, reason });
  }

  /** Moves the channel's place, if the mailbox has room. */
  #admits(channel, place) {
    const subscription = this.#followed.get(channel);
    if (!this.#mailbox.admits()) {
      // What a filter loses is announced when it is subscribed to again.
      if (!place && (subscription || channel.startsWith("$")) && !this.#overflowed.has(channel)) {
        this.#overflowed.add(channel);
        this.#mailbox.put("gap", { channel, reason: "overflow" });
      }
      return false;
    }
    if (place && channel === INBOX) this.inboxPlace = place;
    // Before the reply, a channel's messages come through some filter, and say nothing about what
    // lies between them and a place that was asked for.
    else if (place && subscription && (subscription.answered || !subscription.place)) subscription.place = place;
    return true;
  }

  #resume(subscription) {
    const { channel, place } = subscription;
    const done = (error, result) => this.#answered(subscription, error, result);
    subscription.answered = false;
    subscription.call = this.#calls.add("subscribe", { channel, after: place }, done, { internal: true });
  }

  #answered(subscription, error, result) {
    const { channel, confirmed } = subscription;
    if (error) {
      this.#followed.delete(channel);
      subscription.reject(error);
      if (confirmed) this.#mailbox.put("unsubscribed", { channel, reason: error.code });
      // Time ran out, and the request may still take effect.
      else if (error.code === "unavailable") this.#calls.ask("unsubscribe", { channel }).catch(() => {});
      return;
    }
    subscription.confirmed = subscription.answered = true;
    subscription.resolve(result);
    if (isWatch(channel)) {
      this.#tellPresence({ user: channel.slice(PRESENCE_PREFIX.length), ...result });
    } else if (!isFilter(channel)) {
      subscription.place ??= result.id;
    } else if (confirmed) {
      this.#mailbox.put("gap", { channel, reason: "reconnected" });
    }
  }

  #tellPresence({ user, online, last_seen, version }) {
    const watch = this.#followed.get(PRESENCE_PREFIX + user);
    if (watch && version !== undefined) {
      if (version <= watch.version) return;
      watch.version = version;
    }
    this.#events.emit("presence", { user, online, last_seen });
  }
}

function isWatch(channel) {
  return channel.startsWith(PRESENCE_PREFIX) && !isFilter(channel);
}
