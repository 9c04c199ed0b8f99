import { addressOf, go } from "../address.js";
import { get } from "../api.js";
import { subscribersCard } from "../channels/subscribers.js";
import { PAGE_SIZE, Tail } from "../channels/tail.js";
import { h } from "../ui/dom.js";
import { field, input, search } from "../ui/forms.js";
import { live } from "../ui/live.js";
import { body, sender, sentAt } from "../ui/messages.js";
import { badge, card, empty, invitation, named, table } from "../ui/widgets.js";

export const title = "Channels";
export const summary = "See who is on a channel, and what is said there.";
export const icon = "M10 4 8 20M16 4l-2 16M5 9h15M4 15h15";
export const order = 30;

const TAIL_MS = 1000;
const DURABLE_ONLY = "Only durable messages show here. Those sent with “durable”: false are kept nowhere.";

export function show(query, signal) {
  const { channel, before } = query;
  const name = input("channel", { value: channel, required: true, autofocus: !channel, placeholder: "news/sport" });
  const form = search(field("Channel", name), (values) => go("channels", values));
  if (!channel) {
    return [form, invitation(icon, "Look up a channel", "Give its whole name, without + or #. A channel exists once it is used.")];
  }

  const tail = new Tail(channel);
  let paused = false;
  const pause = h("button.button", { onclick: togglePause }, "Pause");
  function togglePause() {
    paused = !paused;
    pause.textContent = paused ? "Resume" : "Pause";
  }

  async function messages() {
    if (before) return messagesCard(query, await get("v1/history", { channel, limit: PAGE_SIZE, before }), "older, newest first");
    if (!paused) await tail.advance();
    return messagesCard(query, tail, paused ? badge("plain", "Paused") : badge("good", "Following"));
  }

  const send = h("a.button", { href: addressOf("send", { channel }) }, "Publish a test message");
  return [
    form,
    h("header.subject", h("h2", named(channel)), h("div.buttons", !before && pause, send)),
    live(signal, () => subscribersCard(query)),
    live(signal, messages, TAIL_MS),
  ];
}

function messagesCard(query, { messages, more }, state) {
  const link = (before, text) => h("a", { href: addressOf("channels", { ...query, before }) }, text);
  const list = table(messages.toReversed(), (message) => message.id, {
    Seq: (message) => `#${message.seq}`,
    Sent: sentAt,
    From: sender,
    Body: body,
  });
  const pages = [query.before && link(null, "Newest"), more && messages.length > 0 && link(messages[0].id, "Older")];
  return card(
    "Messages",
    state,
    h("p.caption.muted", DURABLE_ONLY),
    messages.length ? list : empty("No messages are kept", !query.before && "New ones appear here within a second."),
    pages.some(Boolean) && h("footer.paging", pages),
  );
}
