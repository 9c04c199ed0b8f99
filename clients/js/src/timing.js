// Past this, setTimeout fires at once.
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

/** One thing to do later. Setting it again replaces that. */
export class Timer {
  #handle;

  get isSet() {
    return this.#handle !== undefined;
  }

  set(seconds, action) {
    this.clear();
    if (seconds === Infinity) return;
    const fire = () => {
      this.#handle = undefined;
      action();
    };
    this.#handle = setTimeout(fire, Math.max(0, Math.min(seconds * 1000, LONGEST_TIMEOUT_MS)));
  }

  clear() {
    clearTimeout(this.#handle);
    this.#handle = undefined;
  }
}

/** Delays that double up to a limit, with jitter, so that clients that failed together do not return together. */
export class Backoff {
  #first;
  #longest;
  #ceiling;

  constructor(first, longest) {
    this.#first = this.#ceiling = first;
    this.#longest = longest;
  }

  next() {
    const delay = this.#ceiling * between(0.25, 1);
    this.#ceiling = Math.min(this.#ceiling * 2, this.#longest);
    return delay;
  }

  reset() {
    this.#ceiling = this.#first;
  }
}

export function between(low, high) {
  return low + Math.random() * (high - low);
}

/** In seconds. Not `performance.now`, which stands still while a laptop sleeps. */
export function wallClock() {
  return Date.now() / 1000;
}
