import { addressOf } from "../address.js";
import { parseJson, post } from "../api.js";
import { confirmThen } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { choice, field, form, input } from "../ui/forms.js";
import { named, notice } from "../ui/widgets.js";

export const title = "Send";
export const summary = "Send a test message as your backend would. Real clients receive it.";
export const icon = "M21 3 3 10.5l7.5 3L13.5 21zM21 3 10.5 13.5";
export const order = 90;

const EVERYONE = "$all";

export function show({ user, channel }) {
  const fields = [
    choice("Send to", "audience", { user: "A user", channel: "A channel" }, channel ? "channel" : "user"),
    field("User or channel", input("to", { value: channel ?? user, required: true, autofocus: true })),
    field("Body", h("textarea", { name: "body", rows: 5, spellcheck: "false" }, "Hello from the console")),
    h(
      "div.pair",
      choice("Format", "format", { text: "Text", data: "JSON" }, "text"),
      choice("Delivery", "delivery", { durable: "Durable", live: "Live" }, "durable"),
    ),
    h(
      "div.pair",
      field("Key", input("key", { placeholder: "Optional" }), "The same key again stores nothing."),
      field("Time to live", input("ttl", { type: "number", min: 0.001, step: "any", placeholder: "Optional" }), "In seconds."),
    ),
  ];
  return h("section.card.padded.narrow", form(fields, "Send", send));
}

async function send({ audience, to, body, format, delivery, key, ttl }) {
  const content = { [format]: format === "data" ? asData(body) : body };
  if (audience === "channel" && to === EVERYONE) return broadcast(content);
  const message = {
    ...content,
    durable: delivery === "durable",
    key: key || undefined,
    ttl: ttl ? Number(ttl) : undefined,
  };
  try {
    return await (audience === "user" ? push(to, message) : publish(to, message));
  } catch (error) {
    if (!["unreachable", "unavailable", "internal"].includes(error.code)) throw error;
    return notice("bad", error.message, "The message may or may not have been sent.");
  }
}

function asData(text) {
  try {
    return parseJson(text);
  } catch (error) {
    throw new Error(`The body is not JSON: ${error.message}`);
  }
}

async function push(user, message) {
  const [sent] = (await post("v1/push", { users: [user], ...message })).messages;
  const standing = [named(user), sent.online ? " is online. " : " is offline. "];
  if (!sent.id) return sent.online ? notice("good", "Sent live", standing) : notice("warn", "Nobody got it", [standing, "A live message is not kept."]);
  return notice("good", stored(sent), [standing, h("a", { href: addressOf("users", { user, message: sent.id }) }, "Follow its delivery")]);
}

async function publish(channel, message) {
  const sent = await post("v1/publish", { channel, ...message });
  if (!sent.id) return notice("good", "Sent live", "It went to whoever is subscribed now, and is not kept.");
  return notice("good", stored(sent), h("a", { href: addressOf("channels", { channel }) }, "Open the channel"));
}

function broadcast(body) {
  confirmThen({
    question: "Send this to every connection?",
    detail: h("p", "Everyone who is connected gets it at once. A broadcast is live, and cannot be taken back."),
    action: "Send to everyone",
    async act() {
      await post("v1/broadcast", body);
      return "Sent to every connection.";
    },
  });
}

function stored({ seq, duplicate }) {
  return duplicate ? `Already stored under this key, as #${seq}` : `Stored as #${seq}`;
}
