// Signs in, connects, and draws the page again whenever something has changed.

import { ask } from "./backend.js";
import { Chats, TYPING_MS, addressOf } from "./chats.js";
import { $, avatar, h, show } from "./dom.js";
import { openNewChat } from "./new-chat.js";
import * as views from "./views.js";

const me = new URLSearchParams(location.search).get("user")?.trim();
const text = $("#composer textarea");
let chats, thread, frame;

function welcome(problem = "") {
  const link = (user) => h("a", { href: `?user=${user}` }, avatar(user), user);
  show($("#regulars"), ["alice", "bob", "carol"].map(link));
  $("#refusal").textContent = problem;
  $("#welcome").hidden = false;
}

async function connect() {
  const session = () => ask("session", { user: me });
  const { url, lobby } = await session();
  const { Client } = await import("../longline.js");
  // No device is named, so that tabs do not replace each other. Requests wait through an outage of any length.
  const client = new Client(url, { token: async () => (await session()).token, timeout: Infinity });
  chats = new Chats(client, me, redraw);
  client.on("state", ({ state, error }) => {
    const closed = `You were signed out: ${error?.message}. Reload to sign in again.`;
    $("#status").textContent = { connected: "", closed }[state] ?? "Reconnecting… What you write is sent once the gateway is back.";
  });

  show($("#me"), avatar(me), h("b", me));
  $("#new-chat").onclick = () => openNewChat(chats, lobby).catch(console.warn);
  $("#app").hidden = false;
  addEventListener("hashchange", redraw);
  document.addEventListener("visibilitychange", redraw);
}

// Not requestAnimationFrame: a hidden tab gets no frames, and its title counts the unread.
function redraw() {
  frame ??= setTimeout(() => {
    frame = undefined;
    draw();
  });
}

function draw() {
  const address = new URLSearchParams(`at=${location.hash.slice(1)}`).get("at");
  const unread = chats.rows.reduce((sum, row) => sum + row.unread, 0);
  document.title = `${unread ? `(${unread}) ` : ""}${me} · longline chat`;
  show($("#list"), chats.rows.map((row) => views.listRow(chats, row, addressOf(row) === address)));

  const previous = thread;
  thread = chats.threadAt(address);
  $("#app").classList.toggle("open", Boolean(thread));
  if (!thread) return;
  show($("#heading"), views.heading(chats, thread, chats.rowAt(address)));
  show($("#log"), views.log(chats, thread));
  show($("#typing"), views.typingLine(chats.typistsIn(thread.id)));
  $("#earlier").hidden = !thread.hasEarlier;
  if (thread !== previous) {
    text.value = thread.draft;
    text.focus();
    $("#scroller").scrollTop = 0;
  }
  if (document.visibilityState === "visible") thread.markRead();
}

let typedAt = -Infinity;
text.oninput = ({ timeStamp }) => {
  thread.draft = text.value;
  if (!thread.id || timeStamp - typedAt < TYPING_MS / 2) return;
  typedAt = timeStamp;
  chats.client.typing(thread.id);
};
text.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  text.form.requestSubmit();
};
text.form.onsubmit = (event) => {
  event.preventDefault();
  if (text.value.trim()) thread.send(text.value.trim());
  text.value = thread.draft = "";
  typedAt = -Infinity;
  $("#scroller").scrollTop = 0;
};
$("#earlier").onclick = () => thread.loadEarlier().catch(console.warn);
$("#log").onclick = ({ target }) => {
  const failed = thread.outbox.get(target.dataset.retry);
  if (failed) thread.send(failed.text, failed.key);
};

if (me) connect().catch((error) => welcome(error.message));
else welcome();
