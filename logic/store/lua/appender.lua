-- Shared by the scripts that append: dedupe, number, store and trim. Their first line has no flags,
-- so a full Redis refuses them before they start.
local writer, batch, nonce = 'w:' .. shared[1], tonumber(shared[2]), shared[3]
-- For each writer the state holds its latest batch here, the seqs that it spans, and when it came.
local STAMP = '>I6I6I6I6'
local WRITER_MS, PRUNE_ABOVE_FIELDS = 3600 * 1000, 32

local MAX_SLACK_MS = 60000
local NOTHING, unpacked = {}, {}

local function limits_in(arguments)
  local limits = unpacked[arguments[1]]
  if not limits then
    limits = {}
    limits.most, limits.keep_ms, limits.most_bytes, limits.linger_ms = struct.unpack('>dddd', arguments[1])
    unpacked[arguments[1]] = limits
  end
  return limits
end

local function forget_old_writers(log)
  if not log.exists or redis.call('HLEN', log.state) <= PRUNE_ABOVE_FIELDS then return end
  for name, stamp in pairs(state_fields(log, 'w')) do
    if select(4, struct.unpack(STAMP, stamp)) < now - WRITER_MS then redis.call('HDEL', log.state, 'w:' .. name) end
  end
end

-- What this batch has appended already, by index. A batch's nonce is the same at each try.
local function replayed(log, from, to)
  local found = {}
  for seq = math.max(from, log.first), to do
    local entry = entry_at(log, seq)
    if entry and string.sub(entry, 7, 10) == nonce then found[struct.unpack(HEADER, entry, HEADER_AT)] = seq end
  end
  return found
end

local function is_kept(entry, keep_ms)
  local age, ttl_ms = now - time_of(entry), struct.unpack('>I8', entry, TTL_AT)
  return (keep_ms == 0 or age <= keep_ms) and (ttl_ms == 0 or age < ttl_ms)
end

local function is_over(log, limits)
  return log.head - log.first >= limits.most or log.bytes > limits.most_bytes
    or limits.keep_ms > 0 and log.oldest < now - limits.keep_ms
end

-- The keys get a little longer than they need, so that most appends can leave their expiry alone.
local function prolong(log, limits)
  local keep_ms, left = limits.keep_ms, log.expires_in
  local slack = math.min(MAX_SLACK_MS, math.floor(keep_ms / 16))
  if keep_ms == 0 and left == -1 or keep_ms > 0 and left >= keep_ms and left <= keep_ms + slack then return end
  expire(log.entries, keep_ms + slack)
  log.prolonged = true
  expire(log.state, limits.linger_ms > 0 and limits.linger_ms + slack or 0)
end

local function trim(log, limits, rules)
  local fields = {}
  -- `oldest` is only a lower bound until the first entry has been looked at.
  while log.first < log.head and is_over(log, limits) do
    local entry = entry_at(log, log.first)
    log.oldest = time_of(entry)
    if not is_over(log, limits) then break end
    fields[#fields + 1] = log.first
    if rules then rules.trimmed(log, log.first, entry) end
    local key = key_field(entry)
    if key and tonumber(redis.call('HGET', log.entries, key) or 0) == log.first then fields[#fields + 1] = key end
    log.first, log.bytes, log.floor_mark = log.first + 1, log.bytes - #entry, string.sub(entry, 1, 10)
    if #fields >= 1000 then
      redis.call('HDEL', log.entries, unpack(fields))
      fields = {}
    end
  end
  if #fields > 0 then redis.call('HDEL', log.entries, unpack(fields)) end
end

-- Arguments: the limits and, from `first_at` on, the entries without their marks.
-- `rules`, if given, may refuse an entry, and hears of each that is added or trimmed. It may name two
-- `fields` of the state, to be read with the rest and given to `opened`.
-- Returns the new entries' mark, the old head and its mark, and {position, kind, seq, entry, the mark
-- before it} for each entry that was not appended. The log comes as a second value.
local function append(keys, arguments, first_at, rules)
  local limits = limits_in(arguments)
  local log, stamp, one, other = open_log(keys, writer, unpack(rules and rules.fields or NOTHING))
  if rules and rules.opened then rules.opened(one, other) end
  local old_head, old_mark = log.head, log.head_mark
  local mark = struct.pack('>I6', math.max(now, log.born, time_of(old_mark))) .. nonce

  local latest, from, done = 0, old_head + 1, NOTHING
  if stamp then
    local stamp_from, stamp_to
    latest, stamp_from, stamp_to = struct.unpack(STAMP, stamp)
    if latest == batch then from, done = stamp_from, replayed(log, stamp_from, stamp_to) end
  else
    forget_old_writers(log)
  end
  -- A batch that lands after a later one would reorder; one whose traces are trimmed might repeat.
  local untraceable = latest > batch or from < log.first

  local head, writes, added, skipped = old_head, {}, {}, {}
  for at = first_at, #arguments do
    local entry, position = mark .. arguments[at], at - first_at
    local key, seq, kind = key_field(entry), done[struct.unpack(HEADER, entry, HEADER_AT)], 'replay'
    local refusal, is_stranger
    if rules and not seq then refusal, is_stranger = rules.refusal(log, position, entry, added) end
    -- A resend finds its entry though the rules would refuse it now, or its sender would take it for unsent.
    if key and not seq and not is_stranger then
      seq, kind = added[key] or tonumber(redis.call('HGET', log.entries, key)), 'duplicate'
      if seq and seq <= old_head and not is_kept(entry_at(log, seq), limits.keep_ms) then seq = nil end
    end
    if seq then
      skipped[#skipped + 1] = {position, kind, seq, added[seq] or entry_at(log, seq), mark_at(log, seq - 1) or mark}
    elseif refusal or untraceable then
      skipped[#skipped + 1] = {position, refusal or 'unknown', 0, '', ''}
    else
      head, log.bytes = head + 1, log.bytes + #entry
      -- Redis would format a number as a float, which takes several times as long.
      local field = string.format('%d', head)
      writes[#writes + 1], writes[#writes + 2], added[head] = field, entry, entry
      if key then writes[#writes + 1], writes[#writes + 2], added[key] = key, field, head end
      if rules then rules.added(log, head, entry) end
    end
  end

  if head > old_head then
    if log.first > old_head then log.oldest = time_of(mark) end
    log.head, log.head_mark = head, mark
    redis.call('HSET', log.entries, unpack(writes))
    if is_over(log, limits) then trim(log, limits, rules) end
    local stamped = struct.pack(STAMP, batch, from, head, now)
    redis.call('HSET', log.state, 'meta', meta_of(log), writer, stamped, unpack(log.also or NOTHING))
    prolong(log, limits)
  elseif log.exists then
    -- WAIT covers only what this connection wrote, and a duplicate must wait for the first one's replicas too.
    redis.call('HSET', log.state, 'meta', meta_of(log))
  end
  return {mark, old_head, old_mark, skipped}, log
end
