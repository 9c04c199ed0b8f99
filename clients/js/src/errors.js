/** Any refusal or failure. `key` is that of the message whose sending failed. */
export class LonglineError extends Error {
  constructor(code, message, { key, cause } = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.name = "LonglineError";
    this.code = code;
    this.key = key;
  }
}

export function isTransient(error) {
  return error.code === "unavailable" || error.code === "rate_limited";
}
