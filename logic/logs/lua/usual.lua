-- Shared by the scripts that append: the short way, which most writes can take. It does without the log's table, and
-- leaves to `append` a retried batch, a large entry, a key that may be taken, and a log with much to trim.
local call, pack, read, unpack = redis.call, struct.pack, struct.unpack, unpack
local USUAL, STAMPED, FEW_ENTRIES = '>I6c10c10I4', STAMP .. 'H', 4
local time_and_nonce, is_stamped, shelf = pack('>I6', now) .. nonce, shared.writer ~= '', shelf_in(KEYS)
-- The fields and values of the next HSET. One list serves them all, since making a table costs half as much as a command.
local writes = {}

-- The fields that go with a log's oldest entries, the bytes that are left without them, and the last of them.
local function without_oldest(entries_key, first, last, bytes)
  local fields, entry = {}, nil
  for seq = first, last do
    local field = whole(seq)
    entry = call('HGET', entries_key, field)
    if not entry then return nil end
    local key = key_field(entry)
    fields[#fields + 1], bytes = field, bytes - #entry
    if key and call('HGET', entries_key, key) == field then fields[#fields + 1] = key end
  end
  return fields, bytes, entry
end

local function may_be_taken(entries_key, key, size, has_cold_part)
  for at = 1, size, 2 do
    if writes[at] == key then return true end
  end
  effort = effort + 4 + size / 20
  return call('HEXISTS', entries_key, key) == 1 or has_cold_part and find_print({entries = entries_key}, redis.sha1hex(key))
end

-- Appends list[from] to list[to], or returns nil and changes nothing. `stored` starts with the state's `meta`, `large`,
-- `cold` and this writer's stamp. A log that keeps more of its entries than they themselves say has `note`, which is
-- given the old head, and a list of the state's fields to add to with its size. It returns the new size. Such a log is
-- neither begun nor trimmed here.
-- Returns a string that writer.py reads, and whether the entries have an expiry or have just lost it.
local function append_usual(state, entries_key, stored, limits, list, from, to, note)
  local meta, large, cold, stamp = stored[1], stored[2], stored[3], stored[4]
  local born, first, old_head, old_bytes, oldest, floor_mark, old_mark, left = now, 1, 0, 0, now, NO_MARK, NO_MARK, -2
  local hot, copied = 0, 0
  if cold then hot, copied = read('>I6I6', cold) end
  if meta then
    born, first, old_head, old_bytes, oldest, floor_mark, old_mark = read(META, meta)
    if born > now or read('>I6', old_mark) > now or stamp and read('>I6', stamp) >= batch then return nil end
    if first <= old_head then left = call('PTTL', entries_key) end
    -- As in open_log.
    if first <= old_head and left == -2 and hot <= old_head then first, old_bytes, floor_mark = old_head + 1, 0, old_mark end
  end
  if first > old_head then oldest = now end
  local head, bytes, highest, size = old_head, old_bytes, 0, 0
  for at = from, to do
    local entry, field = time_and_nonce .. list[at], whole(head + 1)
    local index, _, key_length = read(HEADER, entry, HEADER_AT)
    local key = key_length > 0 and key_field(entry)
    if #entry > LARGE_BYTES or key and may_be_taken(entries_key, key, size, first < hot) then return nil end
    head, bytes, index = head + 1, bytes + #entry, index % BY_BACKEND
    if index > highest then highest = index end
    writes[size + 1], writes[size + 2], size = field, entry, size + 2
    if key then writes[size + 1], writes[size + 2], size = key, field, size + 2 end
  end
  local keep_ms, excess, trimmed = limits.keep_ms, head - first + 1 - limits.most, nil
  if bytes > limits.most_bytes or keep_ms > 0 and oldest < now - keep_ms then return nil end
  if note and (excess > 0 or first > old_head) then return nil end
  if excess > 0 then
    if cold or excess > FEW_ENTRIES or first + excess > old_head or large and tonumber(large) >= first then return nil end
    local entry
    trimmed, bytes, entry = without_oldest(entries_key, first, first + excess - 1, bytes)
    if not trimmed then return nil end
    first, floor_mark, oldest = first + excess, string.sub(entry, 1, 10), read('>I6', entry)
  end

  call('HSET', entries_key, unpack(writes, 1, size))
  if trimmed then call('HDEL', entries_key, unpack(trimmed)) end
  writes[1], writes[2], size = 'meta', pack(META, born, first, head, bytes, oldest, floor_mark, time_and_nonce), 2
  if is_stamped then
    if meta and not stamp then forget_old_writers(state, now, STAMP_TIME_AT) end
    writes[3], writes[4], size = writer, pack(STAMPED, batch, old_head + 1, head, now, highest), 4
  end
  if shelf and (cold or limits.copy_ms >= 0) then
    local due = limits.copy_ms > 0 and now + limits.copy_ms or now
    if not is_due_by(cold, due) then
      call('ZADD', shelf, 'LT', whole(due), state)
      writes[size + 1], writes[size + 2], size = 'cold', cold_due_at(cold, due), size + 2
    end
    if limits.is_searched and copied >= old_head then call('ZADD', shelf, whole(NEVER + now), '+' .. state) end
  end
  call('HSET', state, unpack(writes, 1, note and note(old_head, writes, size) or size))
  local growth = bytes > old_bytes and bytes - old_bytes or 0
  effort = effort + 15 + (to - from) * 3 + growth / 100
  local may_expire = prolong(state, entries_key, left, limits) or left ~= -1
  return pack(USUAL, old_head, old_mark, time_and_nonce, growth), may_expire
end

-- For inboxes and channels. It does without each_job: `entries_of` is given where a job's arguments are in ARGV, and
-- returns its packed limits, a list, and where its entries are in that. If there is a third key it is the log's claims,
-- and a log that has any gets no result.
local function append_to_each(entries_of)
  local count, width, common = layout_of_keys()
  local keys, results, at = KEYS, {}, 4 + ARGV[3]
  local has_claims = width + (common and 1 or 0) > (shelf and 3 or 2)
  for job = 1, count do
    local key_at, last = (job - 1) * width + 1, at + ARGV[at]
    local state, entries_key = keys[key_at], width > 1 and keys[key_at + 1] or common
    local limits, list, from, to = entries_of(at + 1, last)
    results[job] = not (has_claims and call('EXISTS', width > 2 and keys[key_at + 2] or common) == 1) and (
      append_usual(state, entries_key, call('HMGET', state, 'meta', 'large', 'cold', writer), limits_from(limits), list, from, to)
      or list_result((append(keys_from(key_at, width, common), {limits = limits, entries = sublist(list, from, to)}, NOTHING)))
    )
    if effort > MOST_EFFORT then break end
    at = last + 1
  end
  return results
end
