// What the list and a conversation look like.

import { addressOf } from "./chats.js";
import { avatar, h } from "./dom.js";

// Messages from one sender, this close in time, are drawn as one run.
const RUN_MS = 5 * 60_000;

const inWords = (users) => new Intl.ListFormat("en").format(users);
const clock = (time) => new Date(time).toLocaleTimeString([], { hour: "numeric", minute: "2-digit" });
const isSameDay = (one, other) => new Date(one).toDateString() === new Date(other).toDateString();
const day = (time) => (isSameDay(time, Date.now()) ? "Today" : new Date(time).toLocaleDateString([], { month: "short", day: "numeric" }));
// Other clients may send JSON or bytes.
const bodyOf = ({ removed, text }) => (removed ? "Message removed" : (text ?? "A message that is not text"));

export const linkTo = (address) => `#${encodeURIComponent(address).replace("%2F", "/")}`;
export const typingLine = (users) => users.length > 0 && `${inWords(users)} ${users.length > 1 ? "are" : "is"} typing…`;

export function listRow(chats, row, isOpen) {
  const { last, unread, head } = row;
  const name = row.with ?? (row.title || row.id);
  const author = last?.from === chats.me ? "You" : !row.with && last?.from;
  const preview = last ? [author && [h("bdi", author), ": "], bodyOf(row.last_edit && !last.removed ? row.last_edit : last)] : "No messages yet";
  const typing = typingLine(chats.typistsIn(row.id));
  return h(
    "a.row",
    { href: linkTo(addressOf(row)), "aria-current": isOpen },
    avatar(name, { group: !row.with, online: chats.online.has(row.with) }),
    h("b", name),
    h("time", isSameDay(head.time, Date.now()) ? clock(head.time) : day(head.time)),
    typing ? h("span.preview.lively", typing) : h("span.preview", preview),
    unread > 0 && h("span.badge", { role: "img", "aria-label": `${unread} unread` }, unread > 99 ? "99+" : unread),
  );
}

export function heading(chats, { to, others }, row) {
  const name = to ?? (row.title || row.id);
  const online = chats.online.has(to);
  const present = others.filter((user) => chats.online.has(user)).length + 1;
  const standing = to ? (online ? "Online" : "Offline") : `${others.length + 1} members, ${present} online`;
  return [avatar(name, { group: !to, online }), h("div", h("h2", name), h("p.muted", { title: others.join(", ") }, standing))];
}

export function log(chats, thread) {
  const { messages } = thread;
  const myLast = messages.findLast(({ from }) => from === chats.me);
  const stored = messages.map((message, at) => {
    const before = messages[at - 1];
    const continues = before?.from === message.from && message.time - before?.time < RUN_MS;
    return [
      !isSameDay(before?.time, message.time) && h("p.note.day", day(message.time)),
      message.from ? bubble(chats, thread, message, continues) : h("p.note", notice(message)),
      message === myLast && h("p.receipt", receipt(thread, message.seq)),
    ];
  });
  const waiting = [...thread.outbox.values()].map(({ key, text, problem }) => [
    h("div.message.mine.waiting", h("div.bubble", h("p", { dir: "auto" }, text), h("time", problem ? "Not sent" : "Sending…"))),
    problem && h("p.receipt.problem", problem, " ", h("button", { "data-retry": key }, "Try again")),
  ]);
  return stored.length + waiting.length ? [stored, waiting] : h("p.note", thread.isLoading ? "Loading…" : "No messages yet. Say hello.");
}

function bubble(chats, thread, message, continues) {
  const { from, time, edited, removed } = message;
  const isMine = from === chats.me;
  const isNamed = !isMine && !thread.to;
  const body = h(removed ? "p.removed" : "p", { dir: "auto" }, bodyOf(message));
  return h(
    `div.message${isMine ? ".mine" : ""}${isNamed ? ".named" : ""}${continues ? ".continues" : ""}`,
    isNamed && !continues && [avatar(from, { online: chats.online.has(from) }), h("b", from)],
    h("div.bubble", body, h("time", edited && !removed && "edited ", clock(time))),
  );
}

function receipt(thread, seq) {
  const readers = thread.reached("read", seq);
  if (readers.length) return thread.to ? "Read" : `Read by ${readers.length > 3 ? `${readers.length} people` : inWords(readers)}`;
  return thread.reached("delivered", seq).length ? "Delivered" : "Sent";
}

function notice(entry) {
  if (entry.kind === "message") return bodyOf(entry);
  const changes = ["joined", "left"].filter((change) => entry[change]?.length).map((change) => `${inWords(entry[change])} ${change}`);
  return changes.join("; ") || "The group was changed";
}
