-- Shared by the scripts on conversations. Their keys: the log's two, the members, and the index.
--
-- The index is one sorted set, ordered by its members' bytes:
--   m seq           a message that counts as unread
--   u user \0 seq   the same, by its sender
--   o user \0 seq   an edit or a reaction, by its sender
--   e target seq    an edit, by the message that it edits
local MEMBER = '>BBBI6c10I6I6'
local READER, ADMIN = 1, 3
local LAST_SEQ = string.rep('\255', 6)
-- For someone who has left: the entry that says so, when that was, and after these the title at the time.
local LEFT = '>I6c10I7'

local function packed(seq)
  return struct.pack('>I6', seq)
end

local function seq_ending(text)
  return (struct.unpack('>I6', string.sub(text, -6)))
end

-- `joined` is the place just before the entry that let them in.
local function member_from(value)
  if not value then return nil end
  local role, muted, sees_all, joined, joined_mark, read, delivered = struct.unpack(MEMBER, value)
  return {
    role = role, muted = muted, sees_all = sees_all, floor = sees_all == 1 and 0 or joined,
    joined = joined, joined_mark = joined_mark, read = read, delivered = delivered,
  }
end

local function member_of(keys, user)
  return member_from(redis.call('HGET', keys[3], user))
end

local function save_member(keys, user, m)
  local value = struct.pack(MEMBER, m.role, m.muted, m.sees_all, m.joined, m.joined_mark, m.read, m.delivered)
  redis.call('HSET', keys[3], user, value)
end

local function newcomer(log, role, sees_all)
  return {
    role = role, muted = 0, sees_all = sees_all, floor = sees_all == 1 and 0 or log.head,
    joined = log.head, joined_mark = log.head_mark, read = log.head, delivered = log.head,
  }
end

-- An entry's `extra` is JSON that longline wrote, with `kind` first, so patterns can read it.
local function facts_of(entry)
  local _, sender, key, _, _, extra = struct.unpack('>HHHBI8I4', entry, HEADER_AT)
  local extra_at = TEXTS_AT + sender + key
  local text = string.sub(entry, extra_at, extra_at + extra - 1)
  local from = string.sub(entry, TEXTS_AT, TEXTS_AT + sender - 1)
  if text == '{"kind":"message"}' then return {sender = from, kind = 'message', extra_at = extra_at} end
  local kind, link, number = string.match(text, '^{"kind":"(%a+)",?"?([%a_]*)"?:?(%d*)')
  return {
    sender = from,
    kind = kind,
    target = link == 'target' and tonumber(number) or nil,
    reply_to = link == 'reply_to' and tonumber(number) or nil,
    removed = string.sub(text, -16) == ',"removed":true}',
    extra_at = extra_at,
  }
end

local function index_members(seq, facts)
  if facts.removed then return {} end
  local by_sender = facts.sender .. '\0' .. packed(seq)
  if facts.kind == 'message' then return {'m' .. packed(seq), 'u' .. by_sender} end
  if facts.kind == 'edit' then return {'o' .. by_sender, 'e' .. packed(facts.target) .. packed(seq)} end
  if facts.kind == 'react' then return {'o' .. by_sender} end
  return {}
end

local function unindex(keys, seq, facts)
  local members = index_members(seq, facts)
  if #members > 0 then redis.call('ZREM', keys[4], unpack(members)) end
end

local function indexed(keys, prefix, most)
  return redis.call('ZRANGE', keys[4], '[' .. prefix, '[' .. prefix .. LAST_SEQ, 'BYLEX', 'LIMIT', 0, most)
end

-- Leaves a tombstone: the entry's place, sender, key, kind and target, and nothing that was said.
local function remove_entry(keys, log, seq)
  local entry = entry_at(log, seq)
  if not entry then return end
  local facts = facts_of(entry)
  local target = facts.target and string.format(',"target":%d', facts.target) or ''
  local extra = '{"kind":"' .. facts.kind .. '"' .. target .. ',"removed":true}'
  local lengths = struct.pack('>BI8I4', 0, 0, #extra)
  local tombstone = string.sub(entry, 1, 16) .. lengths .. string.sub(entry, TEXTS_AT, facts.extra_at - 1) .. extra
  redis.call('HSET', log.entries, seq, tombstone)
  log.bytes = log.bytes - #entry + #tombstone
  unindex(keys, seq, facts)
end

-- In microseconds, and rising with each call, so that conversations keep the order in which they moved.
local moment
local function next_moment()
  if not moment then
    local time = redis.call('TIME')
    moment = time[1] * 1000000 + time[2]
  end
  moment = moment + 1
  return moment
end

local function pair_in(about)
  return string.match(about or '', '^d([^/]*)/(.*)')
end

local function is_blocked(keys, about, user)
  local one, other = pair_in(about)
  return one and redis.call('HEXISTS', keys[1], 'b:' .. (user == one and other or one)) == 1
end
