-- Shared by the scripts on queues. docs/storage.md has the keys.
--
-- A message is in exactly one of four states: in `ready`; in `held`, under its holder's number; delayed,
-- with a timer and no holder; or, in an ordered queue, behind another of its channel. `length` and
-- `bytes` count all but the held.
--
-- What a change implies for keys in other slots (a route, a dead letter, a will) is written down as a
-- chore in the same step, and stays there until a Logic has done it.
local META = '>I7I7I6I6I6I4I6I4I6I6B'
-- How often it was handed out, whether it was released, its priority, when it expires, the size of its
-- body, its delay, a name that is good for one item only, and the length of its channel, which follows.
local ITEM, CHANNEL_AT = '>HBBI6I4I6c8H', 31
-- Its number, its latest turn, how long the queue outlives it, and its consumers. The seqs of that turn follow.
local HOLDER = '>I6I6I6I4'
local PRIORITY_STEP = 2 ^ 44
local SLICE, SLICE_BYTES = 500, 4 * 1024 * 1024

local time = redis.call('TIME')
local now, clock = time[1] * 1000 + math.floor(time[2] / 1000), time[1] * 1000000 + time[2]

-- Microseconds that never repeat. They name a queue's lives and chores, and order its bindings.
local function tick()
  clock = clock + 1
  return clock
end

-- Returns the queue, and the values of any other fields of its state that are named.
local function open_queue(keys, ...)
  local values = redis.call('HMGET', keys[1], 'meta', 'rules', 'tended', ...)
  local q = {
    state = keys[1], items = keys[2], ready = keys[3], held = keys[4], timers = keys[5], waiting = keys[6],
    chores = keys[7], seen = keys[8], exists = values[1] ~= false, to_wake = 0, woken = {}, dropped = 0,
  }
  if q.exists then
    local last_tick
    q.born, last_tick, q.last, q.length, q.bytes, q.largest, q.numbers, q.consumers, q.ends, q.will_at, q.timed =
      struct.unpack(META, values[1])
    clock, q.rules_text, q.rules = math.max(clock, last_tick), values[2], cjson.decode(values[2])
    q.tended = tonumber(values[3])
  end
  return q, unpack(values, 4)
end

-- Somebody waits for a binding, so it goes ahead of any number of dead letters.
local function add_chore(q, kind, payload)
  redis.call((kind == 'd' or kind == 'w') and 'RPUSH' or 'LPUSH', q.chores, struct.pack('>I7', tick()) .. kind .. payload)
end

local function set_rules(q, text)
  q.rules_text, q.rules = text, cjson.decode(text)
  redis.call('HSET', q.state, 'rules', text)
end

-- An unused queue ends after `linger` ms, or never.
local function mind_unused(q, linger)
  q.ends = q.consumers == 0 and linger and now + linger or 0
end

local function create(q, rules_text)
  q.exists, q.born = true, tick()
  q.last, q.length, q.bytes, q.largest, q.numbers, q.consumers, q.ends, q.will_at, q.timed = 0, 0, 0, 0, 0, 0, 0, 0, 0
  set_rules(q, rules_text)
  mind_unused(q, q.rules.expires)
  add_chore(q, 'i', '')
end

-- The fields of the state that start with a letter, as a table from the rest of each name to its value.
local function state_fields(q, letter)
  local flat, found = redis.call('HGETALL', q.state), {}
  for at = 1, #flat, 2 do
    if string.sub(flat[at], 1, 2) == letter .. ':' then found[string.sub(flat[at], 3)] = flat[at + 1] end
  end
  return found
end

local function in_slices(command, key, list)
  for at = 1, #list, 4000 do redis.call(command, key, unpack(list, at, math.min(at + 3999, #list))) end
end

local function channel_of(item)
  return string.sub(item, CHANNEL_AT, CHANNEL_AT + struct.unpack('>H', item, CHANNEL_AT - 2) - 1)
end

local function size_of(item)
  return (struct.unpack('>I4', item, 11))
end

local function rank_of(seq, item)
  return (255 - string.byte(item, 4)) * PRIORITY_STEP + seq
end

-- MQTT must finish a delivery that it has begun.
local function expiry_of(q, item)
  local tries, _, _, expires = struct.unpack('>HBBI6', item)
  return (tries == 0 or not q.rules.session) and expires > 0 and expires or nil
end

local function make_ready(q, seq, item)
  redis.call('ZADD', q.ready, rank_of(seq, item), seq)
  q.to_wake = q.to_wake + 1
end

local function delay(q, seq, until_time)
  redis.call('ZADD', q.timers, until_time, seq)
  q.timed = 1
end

-- In an ordered queue, `t<channel>` is the last of a channel's messages, and `n<seq>` the next after one.
local function lines_up(q, seq, item)
  local tail = 't' .. channel_of(item)
  local before = redis.call('HGET', q.items, tail)
  redis.call('HSET', q.items, tail, seq)
  if before then redis.call('HSET', q.items, 'n' .. before, seq) end
  return before
end

local function let_next_go(q, seq, item)
  local following = redis.call('HGET', q.items, 'n' .. seq)
  redis.call('HDEL', q.items, following and 'n' .. seq or 't' .. channel_of(item))
  if following then make_ready(q, following, redis.call('HGET', q.items, following)) end
end

local function count_in(q, item, sign)
  q.length, q.bytes = q.length + sign, q.bytes + sign * size_of(item)
end

local function dead_letter(q, item, reason)
  if q.rules.dead then
    add_chore(q, 'd', struct.pack('>BI4', #reason, #q.rules_text) .. reason .. q.rules_text .. item)
  elseif reason == 'maxlen' then
    q.dropped = q.dropped + 1
  end
end

-- Removes a message that is in none of the states any more.
local function bury(q, seq, item, reason)
  redis.call('HDEL', q.items, seq)
  if q.rules.ordered then let_next_go(q, seq, item) end
  dead_letter(q, item, reason)
end

local function first_ready(q)
  local seq = redis.call('ZRANGE', q.ready, 0, 0)[1]
  return seq, seq and redis.call('HGET', q.items, seq)
end

local function bury_ready(q, seq, item, reason)
  redis.call('ZREM', q.ready, seq)
  count_in(q, item, -1)
  bury(q, seq, item, reason)
end

local function drop_heads(q, most, most_bytes, count)
  while count > 0 and (q.length > most or q.bytes > most_bytes) do
    local seq, item = first_ready(q)
    if not seq then break end
    bury_ready(q, seq, item, 'maxlen')
    count = count - 1
  end
end

-- A held message comes back: 'returned' untouched, 'failed', 'overdue', or 'rejected' for good.
local function give_back(q, seq, how)
  local item, rules = redis.call('HGET', q.items, seq), q.rules
  local tries = math.min(struct.unpack('>H', item) + 1, 65535)
  item = struct.pack('>H', tries) .. string.sub(item, 3)
  redis.call('ZREM', q.held, seq)
  if q.timed == 1 then redis.call('ZREM', q.timers, seq) end
  if how == 'rejected' then return bury(q, seq, item, how) end
  if how ~= 'returned' and rules.retry and tries > #rules.retry then return bury(q, seq, item, 'retries') end
  if rules.delivery_limit and tries > rules.delivery_limit then return bury(q, seq, item, 'delivery_limit') end
  redis.call('HSET', q.items, seq, item)
  count_in(q, item, 1)
  local wait = how == 'failed' and rules.retry and rules.retry[tries] or 0
  if wait > 0 then delay(q, seq, now + wait) else make_ready(q, seq, item) end
end

local function holder_from(value)
  if not value then return nil end
  local holder, rest = {}, nil
  holder.number, holder.turn, holder.linger, holder.consumers, rest = struct.unpack(HOLDER, value)
  holder.taken = string.sub(value, rest)
  return holder
end

local function new_holder(q)
  q.numbers = q.numbers + 1
  return {number = q.numbers, turn = 0, linger = 0, consumers = 0, taken = ''}
end

local function save_holder(q, id, h)
  redis.call('HSET', q.state, 'c:' .. id, struct.pack(HOLDER, h.number, h.turn, h.linger, h.consumers) .. h.taken)
end

-- A shared subscription lasts while a member's session does. `m:<connection>` is the session of a member who is
-- here, and `k:<session>` is when that of one who is away ends.
local function mind_absent_members(q)
  local until_time = now
  for member, ends in pairs(state_fields(q, 'k')) do
    if tonumber(ends) <= now then redis.call('HDEL', q.state, 'k:' .. member) end
    until_time = math.max(until_time, tonumber(ends))
  end
  mind_unused(q, until_time - now)
end

local function set_consumers(q, id, holder, count)
  local had = holder.consumers
  q.consumers, holder.consumers = q.consumers + count - had, count
  if count > 0 then
    q.ends = 0
  elseif had > 0 then
    -- It may have been woken last, and now never asks.
    redis.call('ZREM', q.waiting, id)
    q.to_wake = q.to_wake + 1
    if q.rules.session then
      mind_unused(q, holder.linger)
    elseif q.rules.shared then
      local member = redis.call('HGET', q.state, 'm:' .. id)
      if member then redis.call('HSET', q.state, 'k:' .. member, now + holder.linger) end
      redis.call('HDEL', q.state, 'm:' .. id)
      mind_absent_members(q)
    else
      mind_unused(q, q.rules.auto_delete and 0 or q.rules.expires)
    end
  end
end

local function let_go(q, id, holder)
  for _, seq in ipairs(redis.call('ZRANGE', q.held, holder.number, holder.number, 'BYSCORE')) do give_back(q, seq, 'returned') end
  set_consumers(q, id, holder, 0)
  redis.call('HDEL', q.state, 'c:' .. id)
  local will = q.rules.session and redis.call('HGET', q.state, 'will')
  if will then q.will_at = now + struct.unpack('>I6', will) end
end

local function send_will(q)
  add_chore(q, 'w', string.sub(redis.call('HGET', q.state, 'will'), 7))
  redis.call('HDEL', q.state, 'will')
  q.will_at = 0
end

local function destroy(q)
  if q.will_at > 0 then send_will(q) end
  for filter in pairs(state_fields(q, 'b')) do add_chore(q, 'u', filter) end
  for id in pairs(state_fields(q, 'c')) do q.woken[#q.woken + 1] = id end
  add_chore(q, 'i', '')
  redis.call('UNLINK', q.state, q.items, q.ready, q.held, q.timers, q.waiting, q.seen)
  q.exists = false
end

local function slice_of(q, most)
  return math.max(1, math.min(most, math.floor(SLICE_BYTES / (q.largest or SLICE_BYTES / 16))))
end

-- Does what has fallen due. As in RabbitMQ, a message's expiry is noticed when it is the first.
local function keep_house(q)
  if not q.exists then return end
  if q.will_at > 0 and q.will_at <= now then send_will(q) end
  if q.ends > 0 and q.ends <= now then return destroy(q) end
  -- What has come back may have overfilled it.
  if q.rules.overflow == 'drop-head' then
    drop_heads(q, q.rules.max_length or math.huge, q.rules.max_bytes or math.huge, slice_of(q, SLICE))
  end
  if q.timed == 0 then return end
  for _, seq in ipairs(redis.call('ZRANGE', q.timers, '-inf', now, 'BYSCORE', 'LIMIT', 0, slice_of(q, SLICE))) do
    if redis.call('ZSCORE', q.held, seq) then
      give_back(q, seq, 'overdue')
    else
      redis.call('ZREM', q.timers, seq)
      make_ready(q, seq, redis.call('HGET', q.items, seq))
    end
  end
  for _ = 1, slice_of(q, SLICE) do
    local seq, item = first_ready(q)
    if not seq or (expiry_of(q, item) or math.huge) > now then break end
    bury_ready(q, seq, item, 'expired')
  end
end

local function next_due(q)
  local due = math.min(q.ends > 0 and q.ends or math.huge, q.will_at > 0 and q.will_at or math.huge)
  if q.timed == 1 then
    local seq, item = first_ready(q)
    due = math.min(due, redis.call('ZRANGE', q.timers, 0, 0, 'WITHSCORES')[2] or due, seq and expiry_of(q, item) or due)
  end
  return due < math.huge and due or 0
end

-- Those who wait are woken in turn, one for each new message. A pull over HTTP, whose id ends in -0,
-- may have given up since, so it does not count.
local function wake(q)
  local left = q.to_wake
  while left > 0 do
    local id = redis.call('ZPOPMIN', q.waiting)[1]
    if not id then break end
    q.woken[#q.woken + 1] = id
    if string.sub(id, -2) ~= '-0' then left = left - 1 end
  end
end

local function first_chores(q)
  return redis.call('LRANGE', q.chores, 0, slice_of(q, 100) - 1)
end

-- Every script ends with this. Returns its own result, whom to nudge, when to come back, the first
-- chores, how many messages an overflow has dropped, the time, and when it was last tended.
local function close_queue(q, result)
  if q.exists then
    wake(q)
    local meta = struct.pack(META, q.born, clock, q.last, q.length, q.bytes, q.largest, q.numbers, q.consumers, q.ends, q.will_at, q.timed)
    redis.call('HSET', q.state, 'meta', meta)
  end
  return {result, q.woken, q.exists and next_due(q) or 0, first_chores(q), q.dropped, now, q.tended or q.born or 0}
end
