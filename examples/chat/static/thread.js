// One conversation that has been opened: its entries, its members' receipts, and what is still being sent.

const PAGE = 50;
const MOST_MEMBERS = 1000;

export class Thread {
  id;
  draft = "";
  isLoading = false;
  hasEarlier = false;
  // Users, apart from us.
  others = [];
  // By key: { key, text, problem }.
  outbox = new Map();
  #chats;
  // By seq, because an entry can come both in a page of history and as an event.
  #entries = new Map();
  #marks = new Map();
  #reported = 0;

  // `to` is the other user of a direct chat.
  constructor(chats, to) {
    this.#chats = chats;
    this.to = to;
  }

  attach(id) {
    this.id = id;
    this.load().catch(console.warn);
  }

  // Oldest first, with edits and recalls applied.
  get messages() {
    const shown = new Map();
    for (const entry of this.#inOrder()) {
      const target = shown.get(entry.target);
      if (entry.kind === "message" || entry.kind === "member") shown.set(entry.seq, { ...entry });
      else if (target && entry.kind === "edit") Object.assign(target, { text: entry.text, data: entry.data, edited: true });
      else if (target && entry.kind === "recall") target.removed = true;
      if (entry.erased) for (const each of shown.values()) each.removed ||= each.from === entry.erased;
    }
    return [...shown.values()];
  }

  // Those whose "read" or "delivered" mark has come as far as `seq`.
  reached(kind, seq) {
    return this.others.filter((user) => this.#marks.get(`${kind}/${user}`) >= seq);
  }

  apply(entry) {
    if (entry.id) this.#add(entry);
    else if (entry.target) this.#mark(entry.kind, entry.from, entry.target);
    if (entry.kind === "member") this.loadMembers().catch(console.warn);
  }

  async load() {
    this.#entries.clear();
    this.#marks.clear();
    this.#reported = 0;
    this.isLoading = true;
    await Promise.all([this.loadEarlier(), this.loadMembers()]);
  }

  async loadEarlier() {
    const page = await this.#chats.client.history(`$chat/${this.id}`, { before: this.#inOrder()[0]?.id, limit: PAGE });
    for (const entry of page.messages) this.#add(entry);
    this.hasEarlier = page.more;
    this.isLoading = false;
    this.#chats.onChange();
  }

  async loadMembers() {
    if (!this.id) return;
    const { members } = await this.#chats.client.members(this.id, { limit: MOST_MEMBERS });
    this.others = members.map(({ user }) => user).filter((user) => user !== this.#chats.me);
    for (const { user, read_seq, delivered_seq } of members) {
      this.#mark("read", user, read_seq);
      this.#mark("delivered", user, delivered_seq);
      this.#chats.watch(user);
    }
    this.#chats.onChange();
  }

  // The client sends it again through any reconnect, and the key makes sure that it is stored once.
  async send(text, key = crypto.randomUUID()) {
    const waiting = { key, text, problem: undefined };
    this.outbox.set(key, waiting);
    this.#chats.onChange();
    try {
      await this.#chats.client.send({ ...(this.id ? { conversation: this.id } : { to: this.to }), text, key });
    } catch (error) {
      waiting.problem = error.message;
      this.#chats.onChange();
    }
  }

  markRead() {
    const seq = this.#inOrder().at(-1)?.seq ?? 0;
    if (seq <= this.#reported) return;
    this.#reported = seq;
    this.#chats.client.read(this.id, seq).catch(console.warn);
  }

  #add(entry) {
    this.#entries.set(entry.seq, entry);
    if (entry.from === this.#chats.me) this.outbox.delete(entry.key);
  }

  // An answer to `members` can be older than an event that came before it, so a mark only rises.
  #mark(kind, user, seq) {
    for (const key of [`${kind}/${user}`, `delivered/${user}`]) this.#marks.set(key, Math.max(seq, this.#marks.get(key) ?? 0));
  }

  #inOrder() {
    return [...this.#entries.values()].sort((one, other) => one.seq - other.seq);
  }
}
