// A message's body, on its way out and in.

import { LonglineError } from "./errors.js";
import { toJson } from "./json.js";

// What the gateway allows for the fields around a body.
const ENVELOPE_BYTES = 16 * 1024;

/** The request's fields with `binary` as `base64`, and the body's size as the gateway counts it. */
export function packBody({ binary, ...fields }) {
  const { data, text } = fields;
  if ([data, text, binary].filter((body) => body !== undefined).length !== 1) {
    throw new LonglineError("bad_request", "a message needs one body: data, text or binary");
  }
  if (binary === undefined) return { fields, bodyBytes: utf8Length(text ?? toJson(data)) };
  const bytes = bytesOf(binary);
  return { fields: { ...fields, base64: toBase64(bytes) }, bodyBytes: bytes.length };
}

export function unpackBody(message) {
  if (typeof message?.base64 !== "string") return message;
  const { base64, ...rest } = message;
  return { ...rest, binary: fromBase64(base64) };
}

export function fromBase64(text) {
  return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
}

/** The gateway answers an oversized frame by closing for good, so none may leave. */
export function sizeRefusal(frame, bodyBytes, maxMessageBytes) {
  if (bodyBytes > maxMessageBytes) {
    return new LonglineError("too_large", `the body has ${bodyBytes} bytes, and max_message_bytes is ${maxMessageBytes}`);
  }
  const most = Math.floor((maxMessageBytes * 4) / 3) + ENVELOPE_BYTES;
  if (frame.length * 3 <= most || utf8Length(frame) <= most) return undefined;
  return new LonglineError("too_large", `as JSON, with its escapes, the request is over ${most} bytes`);
}

function utf8Length(text) {
  return new TextEncoder().encode(text).length;
}

function bytesOf(binary) {
  if (ArrayBuffer.isView(binary)) return new Uint8Array(binary.buffer, binary.byteOffset, binary.byteLength);
  if (binary instanceof ArrayBuffer) return new Uint8Array(binary);
  throw new LonglineError("bad_request", "binary must be an ArrayBuffer, or a view such as a Uint8Array");
}

function toBase64(bytes) {
  // In pieces, since a call takes only so many arguments.
  let text = "";
  for (let at = 0; at < bytes.length; at += 8192) text += String.fromCharCode(...bytes.subarray(at, at + 8192));
  return btoa(text);
}
