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
  const tag = kind && h("span.tag", kind, message.target && ` #${message.target}`);
  if (!text) return tag ? [tag, h("span.muted", chatDetail(message))] : h("em.muted", "Empty");
  if (text.length <= PREVIEW_LENGTH) return [tag, h("code.body", breakable(text))];
  const full = bodyText(message, 2);
  return h(
    "details",
    h("summary", tag, h("code.body", breakable(text.slice(0, PREVIEW_LENGTH)), "…")),
    h("pre.body", { tabindex: 0 }, full.slice(0, FULL_LENGTH)),
    full.length > FULL_LENGTH && h("small.muted", `The first ${count(FULL_LENGTH)} of ${count(full.length)} characters.`),
  );
}

// JSON has no spaces, and would wrap in the middle of a word.
const breakable = (text) => text.split(/(?<=,)/).map((part) => [part, h("wbr")]);

// What a conversation's entry says, if it has no body.
function chatDetail({ emoji, undo, joined, left, title, erased, deleted }) {
  const users = (names, verb) => names && [names.map((name, at) => [at > 0 && ", ", named(name)]), ` ${verb}. `];
  return [
    emoji && [named(emoji), undo && " taken back"],
    users(joined, "joined"),
    users(left, "left"),
    users(erased && [erased], "was erased"),
    title ? ["Title: ", named(title)] : null,
    deleted && "Deleted.",
  ];
}

function bodyText(message, indent) {
  return "data" in message ? JSON.stringify(message.data, null, indent) : (message.text ?? message.base64);
}
