// A message's parts, as table cells.

import { h } from "./dom.js";
import { count, instant } from "./format.js";
import { moment, named } from "./widgets.js";

const PREVIEW_LENGTH = 90;
// Laying out a megabyte of text would freeze the page.
const FULL_LENGTH = 20_000;

export const sentAt = (message) => moment(message.time, instant);

export function sender(message) {
  return [message.from ? named(message.from) : h("span.muted", "backend"), message.key && h("small.muted", "key ", named(message.key))];
}

export function body(message) {
  if (message.removed) return h("em.muted", "Removed");
  const text = bodyText(message);
  const kind = message.kind ?? ("base64" in message ? "base64" : undefined);
  const tag = kind && h("span.tag", kind);
  if (!text) return tag ?? h("em.muted", "Empty");
  if (text.length <= PREVIEW_LENGTH) return [tag, h("code.body", text)];
  const full = bodyText(message, 2);
  return h(
    "details",
    h("summary", tag, h("code.body", `${text.slice(0, PREVIEW_LENGTH)}…`)),
    h("pre.body", { tabindex: 0 }, full.slice(0, FULL_LENGTH)),
    full.length > FULL_LENGTH && h("small.muted", `The first ${count(FULL_LENGTH)} of ${count(full.length)} characters.`),
  );
}

function bodyText(message, indent) {
  return "data" in message ? JSON.stringify(message.data, null, indent) : (message.text ?? message.base64);
}
