-- Shared by the scripts on logs. Their keys are a log's state and its entries: see docs/internals/storage.md.
--
-- Redis cannot read a part of a hash's value. So a large entry has its *header*, which is all before its properties
-- and body, a second time under `h<seq>`, followed by the sizes of the entry and of its body. `large` in the state is
-- the seq of the latest such entry. A small entry serves as its own header.
local META, META_HEAD_AT, META_HEAD_MARK_AT = '>I6I6I6I6I6c10c10', 13, 41
local NO_MARK = string.rep('\0', 10)
-- In an entry, after its mark: its index in its batch, and the lengths of its sender and its key.
local HEADER, HEADER_AT, TTL_AT, TEXTS_AT = '>HHH', 11, 18, 30
-- Added to the index when the backend wrote in a user's name.
local BY_BACKEND = 32768
local LARGE_BYTES, HAS_PROPERTIES = 4096, 128
local now = now_ms()

local function time_of(mark)
  return (struct.unpack('>I6', mark))
end

-- Returns the log, and the values of any other fields of its state that are named.
local function open_log(keys, ...)
  local values = redis.call('HMGET', keys[1], 'meta', 'large', 'cold', ...)
  -- Made whole at once: a table that grows field by field is rehashed four times.
  local log = {
    state = keys[1], entries = keys[2], exists = values[1] ~= false, expires_in = -2,
    born = now, first = 1, head = 0, bytes = 0, oldest = now, floor_mark = NO_MARK, head_mark = NO_MARK,
    large = values[2] and tonumber(values[2]) or 0, hot = 0, cold = values[3] and cold_from(values[3]),
  }
  effort = effort + 15
  if log.exists then
    log.born, log.first, log.head, log.bytes, log.oldest, log.floor_mark, log.head_mark = struct.unpack(META, values[1])
  end
  if log.cold then log.hot = log.cold.hot end
  -- The entries expire together, before the state does. By then those that are cold have run out too.
  if log.first <= log.head then
    log.expires_in = redis.call('PTTL', log.entries)
    if log.expires_in == -2 and log.hot <= log.head then
      log.first, log.bytes, log.floor_mark = log.head + 1, 0, log.head_mark
    end
  end
  return log, unpack(values, 4)
end

local function meta_of(log)
  return struct.pack(META, log.born, log.first, log.head, log.bytes, log.oldest, log.floor_mark, log.head_mark)
end

local function entry_at(log, seq)
  if is_cold(log, seq) then
    local entry = log.lent and not log.is_header_alone[seq] and log.lent[seq]
    ask(log, 'e' .. whole(seq), entry)
    return entry
  end
  local entry = seq >= log.first and seq <= log.head and redis.call('HGET', log.entries, whole(seq))
  if entry then spend(2, #entry) end
  return entry
end

-- Returns where an entry's header ends, and where its body starts.
local function layout_of(entry)
  local _, sender, key, encoding, _, extra = struct.unpack('>HHHBI8I4', entry, HEADER_AT)
  local header_end = TEXTS_AT + sender + key + extra - 1
  return header_end, header_end + 1 + (encoding >= HAS_PROPERTIES and 4 + struct.unpack('>I4', entry, header_end + 1) or 0)
end

local function body_size_of(entry)
  return #entry - select(2, layout_of(entry)) + 1
end

local function header_for(entry)
  return string.sub(entry, 1, (layout_of(entry))) .. struct.pack('>I4I4', #entry, body_size_of(entry))
end

-- Returns the header and the size of the entry. For a header that is kept apart, also the size of the body.
local function header_at(log, seq)
  if is_cold(log, seq) then
    local lent = log.lent and log.lent[seq]
    ask(log, 'h' .. whole(seq), lent)
    if not (lent and log.is_header_alone[seq]) then return lent, lent and #lent end
    local size, body_size = struct.unpack('>I4I4', lent, #lent - 7)
    return lent, size, body_size
  end
  local header = seq <= log.large and seq >= log.first and redis.call('HGET', log.entries, 'h' .. whole(seq))
  if header then
    local size, body_size = struct.unpack('>I4I4', header, #header - 7)
    spend(4, #header)
    -- A Logic that knows nothing of headers may have made a tombstone of the entry.
    if redis.call('HSTRLEN', log.entries, whole(seq)) == size then return header, size, body_size end
  end
  local entry = entry_at(log, seq)
  return entry, entry and #entry
end

-- Returns the headers and the sizes of a run of entries that are in Redis.
local function headers_from(log, seq, last)
  local fields, headers, sizes = {}, {}, {}
  for each = seq, last do fields[each - seq + 1] = whole(each) end
  if seq > log.large then headers = redis.call('HMGET', log.entries, unpack(fields)) end
  for at = 1, #fields do
    if seq > log.large then sizes[at] = #headers[at] else headers[at], sizes[at] = header_at(log, seq + at - 1) end
  end
  return headers, sizes
end

-- Returns the ttl that the message was sent with, or 0, and whether it has been removed: see removal.lua.
local function ttl_of(header)
  local ttl_ms = struct.unpack('>I8', header, TTL_AT)
  local first = ttl_ms == 1 and string.byte(header, TTL_AT - 1) == 0 and string.match(header, '{"removed":true,"ttl":(%d+)}$')
  return first and tonumber(first) or ttl_ms, first and true
end

-- A removed message is kept for as long as it would have been, so that its key stays taken.
local function is_kept(header, keep_ms)
  local age, ttl_ms = now - time_of(header), ttl_of(header)
  return (keep_ms == 0 or age <= keep_ms) and (ttl_ms == 0 or age < ttl_ms)
end

-- Known for every kept entry, and for the one just before them.
local function mark_at(log, seq)
  if seq == log.head then return log.head_mark end
  if seq == log.first - 1 then return log.floor_mark end
  if seq == log.hot - 1 and has_cold(log) then return log.cold.mark end
  local header = header_at(log, seq)
  return header and string.sub(header, 1, 10)
end

-- Whether an id is of this log as it is now, and not from before a wipe or a rollback.
local function is_own(log, seq, mark)
  local own = seq >= log.first - 1 and mark_at(log, seq)
  if own or seq > log.head then return own == mark end
  -- The entry is gone, so only the time can tell.
  return time_of(mark) >= log.born and time_of(mark) <= time_of(is_cold(log, seq) and log.cold.mark or log.floor_mark)
end

-- The field that leads from a sender's key to this entry, if it has a key.
local function key_field(entry)
  local index, sender, key = struct.unpack(HEADER, entry, HEADER_AT)
  if key == 0 then return nil end
  local key_at = TEXTS_AT + sender
  -- The gateway's own keys outlive a connection, which an anonymous sender's name does not.
  local owner = (index >= BY_BACKEND or string.byte(entry, key_at) == 1) and '' or string.sub(entry, TEXTS_AT, key_at - 1)
  return 'k' .. owner .. '/' .. string.sub(entry, key_at, key_at + key - 1)
end

-- The seq of the latest entry with a key.
local function seq_with_key(log, field)
  local seq = tonumber(redis.call('HGET', log.entries, field) or nil)
  if seq or not may_have_cold_key(log, field) then return seq end
  seq = ask(log, field)
  local header = seq and is_cold(log, seq) and header_at(log, seq)
  return header and key_field(header) == field and seq or nil
end

-- The first seq whose time is at or after the given one. Times never fall within a log.
local function first_since(log, time)
  local low, high = math.max(log.first, log.hot), log.head + 1
  if log.oldest >= time then return log.first end
  if has_cold(log) and time_of(log.cold.mark) >= time then
    return math.max(log.first, (ask(log, 't' .. whole(time)) or 0) + 1)
  end
  while low < high do
    local middle = math.floor((low + high) / 2)
    if time_of(mark_at(log, middle)) < time then low = middle + 1 else high = middle end
  end
  return low
end

-- Most readers never get as far as a cold floor, so its mark is left unknown.
local function hide_before(log, first)
  if first <= log.first or first > log.head + 1 then return end
  log.kept_from = log.kept_from or log.first
  log.floor_mark, log.first = first >= log.hot and mark_at(log, first - 1), first
end

-- Only an append or a visit removes entries. A reader passes over those that have outlived the retention, or has the
-- log settled if it reads the cold part and that is where the retention ends.
local function hide_expired(log, keep_ms)
  if keep_ms == 0 or log.oldest >= now - keep_ms then return end
  if has_cold(log) and time_of(log.cold.mark) >= now - keep_ms then
    log.cold.is_over = true
  else
    hide_before(log, first_since(log, now - keep_ms))
    log.kept_from = nil
  end
end

-- For a script whose answer depends on where the cold part begins, or on what is in it.
local function need_settled(log)
  if has_cold(log) and border_of(log).is_unsettled then ask(log, 's') end
end

local function expire(key, ms)
  if ms > 0 then redis.call('PEXPIRE', key, whole(ms)) else redis.call('PERSIST', key) end
end
