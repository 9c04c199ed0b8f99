// A user's inbox, and one message in it, with the state on each device.

import { addressOf } from "../address.js";
import { get, path } from "../api.js";
import { h } from "../ui/dom.js";
import { body, sender, sentAt } from "../ui/messages.js";
import { badge, card, empty, named, notice, table } from "../ui/widgets.js";
import { overallState, stateOn } from "./diagnosis.js";

export function inboxCard({ user, before }, page, inbox, devices) {
  const link = (query, text) => h("a", { href: addressOf("users", { user, ...query }) }, text);
  const onDevice = (device, seq) => {
    const { tone, label, why } = stateOn(device, seq);
    return h(`span.chip.${tone}`, { title: why }, named(device.name), `: ${label}`);
  };
  const list = table(page.messages.toReversed(), (message) => message.id, {
    Seq: (message) => link({ message: message.id, before }, `#${message.seq}`),
    Sent: sentAt,
    From: sender,
    Body: body,
    State: ({ seq }) => stateBadge(seq, inbox),
    Devices: ({ seq }) => h("div.chips", devices.filter(({ place }) => place).map((device) => onDevice(device, seq))),
  });
  const none = empty("No messages", "Live messages and chat do not pass through the inbox, and expired ones are not shown.");
  const older = page.more && page.messages.length > 0 && link({ before: page.messages[0].id }, "Older");
  const paging = (before || older) && h("footer.paging", before && link({}, "Newest"), older);
  return card("Inbox", "newest first", page.messages.length ? list : none, paging);
}

// Ids are opaque and a key can be anything, so both are tried.
export async function findMessage(user, keyOrId) {
  const asKey = () => get(path`v1/users/${user}/messages`, { key: keyOrId });
  const asId = () => get(path`v1/users/${user}/messages/${keyOrId}`);
  for (const ask of [asKey, asId]) {
    try {
      return (await ask()).message;
    } catch (error) {
      if (!["not_found", "bad_request"].includes(error.code)) throw error;
    }
  }
  return null;
}

export function messageCard(message, inbox, devices) {
  if (!message) {
    const causes = "It was never pushed to this user, was sent live, or has expired. Only the backend's keys can be looked up.";
    return notice("warn", "The inbox keeps no message with this key or id", causes);
  }
  const facts = { Sent: sentAt(message), From: sender(message), Id: h("code", message.id), Body: body(message) };
  const states = devices.filter(({ place }) => place).map((device) => ({ ...device, ...stateOn(device, message.seq) }));
  const list = table(states, ({ name }) => name, {
    Device: ({ name }) => h("b", named(name)),
    State: ({ tone, label }) => badge(tone, label),
    Why: ({ why }) => why,
  });
  return card(
    `Message #${message.seq}`,
    stateBadge(message.seq, inbox),
    h("dl.facts", Object.entries(facts).map(([name, value]) => [h("dt", name), h("dd", value)])),
    states.length ? list : h("footer", "No device with a name has logged in, so there is no state for each device."),
  );
}

function stateBadge(seq, inbox) {
  const { tone, label } = overallState(seq, inbox);
  return badge(tone, label);
}
