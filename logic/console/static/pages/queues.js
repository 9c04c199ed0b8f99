import { addressOf } from "../address.js";
import { get, path, post, remove } from "../api.js";
import { confirmThen } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { count, plural } from "../ui/format.js";
import { live } from "../ui/live.js";
import { body, sender, sentAt } from "../ui/messages.js";
import { badge, card, empty, invitation, named, table } from "../ui/widgets.js";

export const title = "Queues";
export const summary = "See what waits for the workers, and what they have given up on.";
export const icon = "M4 6h16M4 12h16M4 18h9M17 15l3 3-3 3";
export const order = 40;

const DEAD = ".dead";
const PAGE_SIZE = 100;
const LOOK_SIZE = 20;

const DEPTHS = {
  Ready: (queue) => count(queue.ready),
  Unacked: (queue) => count(queue.unacked),
  Retrying: (queue) => count(queue.delayed),
  Dead: (queue) => (queue.dead ? badge("bad", count(queue.dead)) : "0"),
  Consumers: (queue) => count(queue.consumers),
};

export function show({ queue, after }, signal) {
  if (!queue) return live(signal, () => listCard(after));
  const back = h("a.button", { href: addressOf("queues") }, "All queues");
  return [h("header.subject", h("h2", named(queue)), h("div.buttons", back)), live(signal, () => queueCards(queue))];
}

async function listCard(after) {
  const { queues, more } = await get("v1/queues", { after, limit: PAGE_SIZE });
  if (!queues.length && !after && !more) {
    return invitation(icon, "There are no queues yet", "Make one with PUT /v1/queues/{name}, or declare it over AMQP.");
  }
  const names = new Set(queues.map((queue) => queue.name));
  const own = queues.filter(({ name }) => !(name.endsWith(DEAD) && names.has(name.slice(0, -DEAD.length))));
  const link = (query, text) => h("a", { href: addressOf("queues", query) }, text);
  const list = table(own, (queue) => queue.name, { Queue: ({ name }) => link({ queue: name }, named(name)), ...DEPTHS });
  const pages = [after && link({}, "First"), more && link({ after: queues.at(-1)?.name }, "Next")];
  return card("Queues", null, list, pages.some(Boolean) && h("footer.paging", pages));
}

async function queueCards(name) {
  const queue = await get(path`v1/queues/${name}`);
  const look = async (of, any) => (any ? (await get(path`v1/queues/${of}/messages`, { limit: LOOK_SIZE })).messages : []);
  const [waiting, dead] = await Promise.all([look(name, queue.ready), look(name + DEAD, queue.dead)]);
  const bound = () => (queue.bind.length ? queue.bind.map((filter) => h("div", h("code", filter))) : h("span.muted", "No channel"));
  const action = (text, any, act) => any > 0 && h("button.button.small", { onclick: () => act(queue) }, text);
  return [
    card("Depth", queue.ordered && badge("plain", "Ordered"), table([queue], () => name, { "Bound to": bound, ...DEPTHS })),
    card("Dead letters", action("Redrive", queue.dead, redrive), messageList(dead, queue.dead, "No dead letters")),
    card("Waiting", action("Purge", queue.ready, purge), messageList(waiting, queue.ready, "Nothing is waiting")),
  ];
}

function messageList(messages, total, otherwise) {
  if (!messages.length) return empty(otherwise);
  const list = table(messages, (message) => `${messages.indexOf(message)} ${message.time}`, {
    Channel: (message) => named(message.channel),
    Sent: sentAt,
    From: sender,
    Body: body,
  });
  return [total > messages.length && h("p.caption.muted", `The first ${messages.length} of ${count(total)}.`), list];
}

function redrive({ name, dead }) {
  confirmThen({
    question: `Redrive ${plural(dead, "dead letter")}?`,
    detail: h("p", "They go back into ", named(name), ", where the workers will try them again."),
    action: "Redrive",
    async act() {
      const { moved, left } = await post(path`v1/queues/${name}/redrive`, {});
      return `Moved ${plural(moved, "message")} back${left ? `, and left ${count(left)}` : ""}.`;
    },
  });
}

function purge({ name }) {
  confirmThen({
    question: "Purge this queue?",
    detail: h("p", "All that waits in ", named(name), " is deleted for good. What workers hold now stays."),
    action: "Purge",
    act: async () => `Deleted ${plural((await remove(path`v1/queues/${name}/messages`)).messages, "message")}.`,
  });
}
