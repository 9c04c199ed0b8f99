// The gateway serves these modules joined into one (common/javascript.py). So an import takes one line,
// nothing is renamed on import, and no two modules use the same top-level name.

export { Client } from "./client.js";
export { LonglineError } from "./errors.js";
