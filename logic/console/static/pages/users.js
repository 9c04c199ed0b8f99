import { addressOf, go } from "../address.js";
import { get, path } from "../api.js";
import { h } from "../ui/dom.js";
import { ago } from "../ui/format.js";
import { field, input, search } from "../ui/forms.js";
import { live } from "../ui/live.js";
import { badge, invitation, moment, named, notice } from "../ui/widgets.js";
import { conversationsCard } from "../users/conversations.js";
import { devicesCard, kick } from "../users/devices.js";
import { devicesOf, summarise } from "../users/diagnosis.js";
import { findMessage, inboxCard, messageCard } from "../users/inbox.js";

export const title = "Users";
export const summary = "Find out why someone did not get a message.";
export const icon = "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M4.5 20c1-6.5 14-6.5 15 0";
export const order = 20;

const PAGE_SIZE = 25;
const CHATS_SHOWN = 10;

export function show(query, signal) {
  const fields = [
    field("User", input("user", { value: query.user, required: true, autofocus: !query.user, placeholder: "alice" })),
    field("Message key or id", input("message", { value: query.message, placeholder: "Optional" })),
  ];
  return [
    search(fields, (values) => go("users", values)),
    query.user
      ? live(signal, () => report(query))
      : invitation(icon, "Look up a user", "See their devices, why the last connection closed, and which device has acked which message."),
  ];
}

async function report(query) {
  const { user, before } = query;
  // First, and by itself: its refusal of a bad id is the clearest.
  const inbox = await get(path`v1/users/${user}/inbox`);
  const [status, page, chats, message] = await Promise.all([
    get(path`v1/users/${user}`),
    get("v1/history", { channel: `$user/${user}`, limit: PAGE_SIZE, before }),
    get(path`v1/users/${user}/conversations`, { limit: CHATS_SHOWN, before: query.chats_before }),
    query.message && findMessage(user, query.message),
  ]);
  const devices = devicesOf(status, inbox);
  const finding = !before && !query.message && summarise(status, inbox, page, chats.conversations);
  return [
    subject(user, status),
    finding && notice(...finding),
    query.message && messageCard(message, inbox, devices),
    devicesCard(user, devices, inbox, status.last_close),
    inboxCard(query, page, inbox, devices),
    (chats.conversations.length > 0 || query.chats_before) && conversationsCard(query, chats),
  ].filter(Boolean);
}

function subject(user, { online, last_seen }) {
  return h(
    "header.subject",
    h("h2", named(user)),
    online ? badge("good", "Online") : badge("plain", "Offline"),
    last_seen && h("span.muted", "last seen ", moment(last_seen, ago)),
    h(
      "div.buttons",
      h("a.button", { href: addressOf("send", { user }) }, "Send a test push"),
      h("button.button.danger", { onclick: () => kick(user) }, "Kick user"),
    ),
  );
}
