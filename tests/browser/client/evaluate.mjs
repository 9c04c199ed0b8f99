// Evaluates each line of input, an expression as a JSON string, and answers with a line of JSON.

import { createInterface } from "node:readline";
import * as longline from "longline";
import WebSocket from "ws";

Object.assign(globalThis, { longline, platformOptions: { WebSocket } });

for await (const line of createInterface({ input: process.stdin })) {
  try {
    console.log(JSON.stringify({ value: await (0, eval)(JSON.parse(line)) }));
  } catch (error) {
    console.log(JSON.stringify({ error: error.stack }));
  }
}
