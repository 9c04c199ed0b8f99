# Between the tiers. Fields are only ever added, so that releases can be mixed during an upgrade.
# `options`, `result` and `extra` hold JSON objects: a new op needs no change here, or in Entry.

exception Refused {
    1: string reason
}

struct Message {
    1: string channel
    2: byte encoding
    3: binary body
    4: string sender
    5: i64 time
    6: string id            # Unset in a live message.
    7: i64 seq
    8: string previous      # The place just before this one: how Entry sees a hole.
    9: string key
    10: i64 ttl_ms          # What is left of it.
    11: binary extra        # More members for the reader, such as `kind` or `removed`.
    12: list<string> audience   # Users who get it without subscribing: the two of a direct conversation.
    13: bool resent         # Its sender has sent it before: it is news only to a Feed that is waiting for it.
    14: binary properties   # What MQTT or AMQP sent beside the body: see common/messages/envelope.py.
    15: string collapse     # Not in `extra`, or an Entry of the first release would keep the message from MQTT clients.
    16: string unechoed     # The id of the connection that sent it, if that is not to get it. It is not stored.
}

# A message in a queue.
struct Item {
    1: i64 seq
    2: Message message
    3: i32 tries            # How often it has been handed out before.
    4: bool released        # Its MQTT client has it, and only the last step of QoS 2 is missing.
}

# A connection's hold on a queue: it consumes from it, or owns it.
struct Hold {
    1: i64 connection
    2: string queue
}

# ---------------------------------------------------------------- Entry calls Logic

struct Request {
    1: string op
    2: string channel
    3: byte encoding
    4: binary body
    5: bool durable
    6: binary options
    7: bool quiet           # No answer is wanted unless it fails.
    8: i64 generation       # For `subscribe`: see Interest.
    9: bool vetted          # The application's hook has passed it, or it is Entry's own.
    10: i64 since           # For Entry's own `subscribe` to a group: when the connection logged in.
    11: binary properties
    12: bool own            # A protocol made it. Some ops and options are not for clients to name.
}

# Consecutive requests of one connection. Acks aside, they all have the same op.
struct Turn {
    1: i64 connection
    2: list<Request> requests
    3: string user
    4: string device
    5: binary grants
    6: string protocol              # For `login`.
    7: bool local                   # For `login`: no proxy and no foreign page stands behind it.
    8: list<string> subscriptions   # For `refresh`.
    9: string platform              # For `refresh`.
    10: i64 asked_at                # For a `login` that has been held up: when it came, on Redis's clock.
    11: string address              # For `login`.
    12: binary certificate          # For `login`: what the client's verified certificate says, as JSON.
    13: bool may_overreach          # For `subscribe`: as in its Session. An Entry that sets it honours Follow.only.
}

# Publishes with no options, to channels that are not reserved: most of all traffic. A struct costs ten times as much
# as an item in a list, so each has a place in all these lists. Their indexes follow those of the turns' requests.
struct PlainPublishes {
    1: list<string> channels
    2: list<binary> bodies
    3: binary encodings
    4: binary durable
    5: list<string> users
    6: list<binary> grants
    7: bool is_unawaited    # All are live, and none of their senders waits for an answer.
}

# What became of them. One that failed has a Reply, and no time or id.
struct PlainOutcomes {
    1: binary wanted        # Whether the calling Entry has readers for it. It has the rest of the message itself.
    2: list<i64> times
    3: list<string> ids     # For each durable one, this and the place before it.
}

struct Batch {
    1: string node
    2: list<Turn> turns
    3: i32 lane
    4: i64 number           # Rises on each lane; a retry keeps it. Unset outside a lane, where waiting is allowed.
    5: i64 deadline         # On Redis's clock. A login that lands later must not replace a newer one.
    6: PlainPublishes plain
    7: bool resent          # An earlier try may have been carried out, in whole or in part.
    8: bool can_await_archive   # The Entry knows AWAITS_ARCHIVE. For one that does not, the lane waits instead.
}

# A logged-in connection. Entry keeps it, to show Logic again.
struct Session {
    1: i64 connection
    2: string user
    3: string device
    4: binary grants
    5: list<string> deny
    6: double expires_in
    7: i64 issued_at
    8: i64 since
    9: string platform
    10: string protocol
    11: i64 asked_at
    12: binary info         # The token's claim, for those who watch who subscribes.
    13: i64 rate_limit      # In place of the setting.
    14: bool may_overreach  # It may subscribe to more than it is granted, and then gets what is.
}

struct Follow {
    1: string channel
    2: string head          # Unset for a filter.
    3: string after
    4: i64 time             # For a filter: when its route was there.
    5: bool presence        # Whether its client is to hear who joins and leaves. Unset, that stays as it is.
    6: list<string> only    # For a filter that is wider than the grants: those, sorted. Entry leaves the rest out.
    7: bool is_bare         # For the option `retained`: the topic had no retained message once its route was there.
}

# Why Logic has not carried a request out yet, and so what Entry is to do with it.
enum Deferral {
    OFF_LANE = 1        # Its turn must wait for something slow: send all of it again, outside the lane.
    AWAITS_KEYS = 2     # The same, for a token that no known key fits. Anyone may have made it.
    POSTPONED = 3       # The batch had no time left for its turn: send that in a later batch.
    NO_ROOM = 4         # Redis is full, as `error` says: send this request again in a while.
    NOT_REACHED = 5     # The hooks had no time left for it: put it back on the lane as it is.
    AWAITS_ARCHIVE = 6  # The archive has not answered yet: send this request again in a moment.
    AWAITS_HASH = 7     # As OFF_LANE, for a password that must be hashed. Anyone may have sent it.
    AWAITS_APPLICATION = 8  # The same, for credentials that go to the `authenticate` hook.
}

# A request that succeeded with nothing to say has no Reply.
struct Reply {
    1: i32 index            # Among all the requests of the batch.
    2: binary result
    3: binary error
    4: i32 close
    5: Session session
    6: Follow follow
    7: list<string> unfollow
    8: bool deferred        # Set with every `deferral`, for an Entry of the first release.
    9: Request vetted       # Outside a lane: what the request has become. Only a lane may carry it out.
    10: list<string> groups # For `login`: the channels of the user's groups, which Entry then asks to follow.
    11: list<Item> items
    12: Deferral deferral
}

# For some users' connections alone: a live message, a group that they have joined, or an event as JSON.
struct Note {
    1: list<string> users
    2: Message message
    3: string group
    4: binary event
}

struct Delivery {
    1: list<Message> messages
    2: string writer        # With `number`, names the batch: a retry must not repeat its live messages.
    3: i64 number
    4: list<Note> notes
    5: list<Hold> nudges     # These queues have something for these connections to ask for.
    6: list<string> stale_rosters   # Users have joined or left these channels on another Entry.
}

# The connection that made this request sends faster than its messages reach their queues.
struct Rest {
    1: i32 index
    2: double seconds       # For which its next turn should wait.
}

struct Outcome {
    1: list<Reply> replies
    2: list<Delivery> deliveries    # What the batch brought for the calling Entry itself.
    3: PlainOutcomes plain
    4: list<Rest> rests
}

struct Read {
    1: string channel
    2: string after
}

struct Page {
    1: list<Message> messages
    2: string start         # Where `messages` begin: the place asked for, unless there is a gap.
    3: string last          # Past the last entry read. Entries whose ttl ran out are passed over.
    4: bool more
    5: string gap
    6: bool is_put_off      # The archive has not answered yet: ask again in a moment.
    7: i64 first_seq        # Of the oldest entry that its reader can still get.
}

# Who subscribes to a channel by its name.
struct Roster {
    1: i32 count
    2: map<string, binary> users    # Each with its `info`, or empty. Unset if there are more than were asked for.
    3: bool is_partial              # An Entry did not answer.
}

# A piece of what a client says on its event stream's connection. See entry/protocols/event_streams.py.
struct Upload {
    1: string node
    2: i64 connection
    3: string secret
    4: i64 offset
    5: binary data
}

struct ConnectionQuery {
    1: i32 start            # The first descriptor to look at.
    2: i32 most
    3: string protocol
    4: string search        # A part of the user, the device or the address.
}

struct ListedConnection {
    1: i64 number
    2: i32 descriptor
    3: string user
    4: string protocol
    5: string address
    6: i64 since
    7: i64 unsent_bytes
    8: list<string> queues  # The first of the work queues that it holds.
    9: string device
    10: string platform
    11: binary grants       # Only a key's.
}

struct ConnectionPage {
    1: list<ListedConnection> connections
    2: i32 onward           # The next `start`. Unset at the end.
}

# An Entry's wish for a channel. The generation is new each time that the wish arises, so that a
# late release cannot undo a later subscription.
struct Interest {
    1: string channel
    2: i64 generation       # Unset for a log that is routed by other means: only its head is asked for.
}

struct Departure {
    1: i64 connection
    2: string user
    3: string device
    4: i32 code
    5: string reason
}

struct Kick {
    1: i64 connection
    2: i32 code
}

struct Membership {
    1: i64 connection
    2: list<string> groups
    3: bool has_directs
}

# What a routine audit asks in the place of sessions and interests. It changes no route, and so costs far less.
struct Review {
    1: list<i64> connections
    2: list<string> users
    3: list<string> logs
}

struct Findings {
    1: list<string> heads   # One for each Interest, or each log of a Review; empty for a filter.
    2: list<Kick> kicks
    3: list<Membership> memberships     # Only for users who have a conversation.
    4: list<i64> forgotten  # Of a Review's connections, those to register again. Unset if Logic knows no Review.
}

struct Holdings {
    1: list<Departure> connections
    2: list<Interest> interests
    3: list<Hold> holds
}

struct Lease {
    1: string node
    2: string address
    3: i32 pid
    4: i32 connections
    5: i64 beat
    6: double seconds
    7: bool draining
}

struct Renewal {
    1: bool forgotten       # Redis did not hold the previous beat: routes may be missing too.
    2: i64 now
    3: list<string> logics
    4: list<string> bulk_ops    # Logic does a run of one of these in one step. Any other op has a turn to itself.
    5: list<string> rider_ops   # Bulk ops that may also join a turn of another bulk op.
}

# Logic calls an Entry with it, and another Logic that has pulls waiting.
struct Push {
    1: string logic
    2: list<Delivery> deliveries
    3: list<Kick> kicks
    4: bool audit           # Redis may have lost something: audit now.
    5: bool lost            # A stored message may never be pushed.
    6: bool goodbye         # This Logic has sent all that it had, and its link will close.
}

service Node {
    string metrics()
    void drain()
    void push(1: Push push)
}

service Logic extends Node {
    Outcome handle(1: Batch batch) throws (1: Refused refused)
    list<Page> read(1: list<Read> reads) throws (1: Refused refused)
    # It `is_prompted` if something may have been lost, and otherwise routine.
    Findings audit(
        1: string node, 2: list<Session> sessions, 3: list<Interest> interests, 4: i64 deadline, 5: bool is_prompted,
        6: Review review
    ) throws (1: Refused refused)
    # Each list is given only if Redis holds more than the count.
    Holdings holdings(1: string node, 2: i32 connections, 3: i32 interests, 4: i32 holds) throws (1: Refused refused)
    void release(1: string node, 2: list<Departure> departures, 3: list<Interest> interests, 4: list<Hold> holds)
        throws (1: Refused refused)
    Renewal renew(1: Lease lease) throws (1: Refused refused)
    void check() throws (1: Refused refused)
    void resign(1: string node) throws (1: Refused refused)
    # Another Logic asks for a channel's latest live messages.
    list<Message> tap(1: string channel)
    # Another Logic is erasing a user: see logic/logs/authors.py.
    void forget_authors()
    # For the next `seconds`, the caller is told when one of these rosters goes stale.
    list<Roster> rosters(1: list<string> channels, 2: i32 most, 3: double seconds) throws (1: Refused refused)
    void report_stale_rosters(1: string node, 2: list<string> channels) throws (1: Refused refused)
    # Passes it on to its Entry. Returns an HTTP status.
    i16 upload(1: Upload upload) throws (1: Refused refused)
}

# ---------------------------------------------------------------- Logic calls Entry

service Entry extends Node {
    list<string> presence(1: string channel)
    # This Entry's part of each. For the next `seconds` it reports their changes.
    list<Roster> rosters(1: list<string> channels, 2: i32 most, 3: double seconds)
    # Subscribes or unsubscribes the user's connections, and returns how many.
    i32 assign(1: string user, 2: string channel, 3: bool is_wanted)
    ConnectionPage connections(1: ConnectionQuery query)
    bool is_connected(1: i64 connection)
    i16 upload(1: Upload upload)
}
