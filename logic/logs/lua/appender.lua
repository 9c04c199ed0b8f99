-- Shared by the scripts that append: dedupe, number, store and trim. Their first line has no flags,
-- so a full Redis refuses them before they start.
local writer, batch, nonce = 'w:' .. shared.writer, shared.batch, shared.nonce
-- For each writer the state holds its latest batch here, the seqs that it spans, when it came, and its highest index.
local STAMP, STAMP_TIME_AT, STAMP_INDEX_AT = '>I6I6I6I6', 19, 25
local NOTHING = {}

-- What this batch has appended already, by index. A batch's nonce is the same at each try.
local function replayed(log, from, to)
  local found = {}
  for seq = math.max(from, log.first), to do
    local header = header_at(log, seq)
    if header and string.sub(header, 7, 10) == nonce then found[struct.unpack(HEADER, header, HEADER_AT)] = seq end
  end
  return found
end

-- The keys get a little longer than they need, so that most appends can leave their expiry alone.
-- `left` is what the entries have now. Returns whether it was set anew.
local function prolong(state, entries, left, limits)
  local keep_ms, slack = limits.keep_ms, limits.slack_ms
  if keep_ms == 0 and left == -1 or keep_ms > 0 and left >= keep_ms and left <= keep_ms + slack then return end
  expire(entries, keep_ms + slack)
  expire(state, limits.linger_ms > 0 and limits.linger_ms + slack or 0)
  return true
end

-- Removing two entries for each that came keeps up with any traffic. Beyond that it is only as far as there is
-- effort to spare, and Logic comes back with no entries for the rest. Returns whether there is a rest.
local function trim(keys, log, limits, rules, added)
  if has_cold(log) and not has_outgrown_cold(log, limits) then
    -- Only the archive knows how much of the cold part has to go.
    log.cold.is_over, log.cold.is_changed = true, true
    return want_visit(keys, log, now + math.max(0, limits.copy_ms))
  end
  if has_cold(log) then drop_cold(log) end
  local fields, owed = {}, 2 * added
  -- `oldest` is only a lower bound until the first entry has been looked at.
  while log.first < log.head and is_over(log, limits) and (owed > 0 and effort < 2 * MOST_EFFORT or may_spend(6)) do
    local header, size = header_at(log, log.first)
    log.oldest, owed = time_of(header), owed - 1
    if not is_over(log, limits) then break end
    local field, key = whole(log.first), key_field(header)
    fields[#fields + 1] = field
    if log.first <= log.large then fields[#fields + 1] = 'h' .. field end
    if rules.trimmed then rules.trimmed(log, log.first, header, size) end
    if key and redis.call('HGET', log.entries, key) == field then fields[#fields + 1] = key end
    log.first, log.bytes, log.floor_mark = log.first + 1, log.bytes - size, string.sub(header, 1, 10)
  end
  in_slices('HDEL', log.entries, fields)
  return log.first < log.head and is_over(log, limits)
end

-- The first entry under a key is not fetched just to be found longer.
local function is_plainly_other(entry, first, size, body_size)
  return (size or #first) > #entry + LARGE_BYTES and (body_size or body_size_of(first)) ~= body_size_of(entry)
end

-- Asks for all that the entries will need of the cold part. Returns the positions of those that lack something.
local function ask_ahead(log, entries, mark, done, rules)
  local lacking, lacks_replay = {}, log.lacks
  for at = 1, #entries do
    local entry, lacks = mark .. entries[at], log.lacks
    local key, seq = key_field(entry), done[struct.unpack(HEADER, entry, HEADER_AT)]
    if key and not seq and may_have_cold_key(log, key) and not (rules.is_stranger and rules.is_stranger(entry)) then
      seq = seq_with_key(log, key)
      log.cold_keys = log.cold_keys or {}
      log.cold_keys[key] = seq
    end
    if seq and is_cold(log, seq) then
      local first, size, body_size = header_at(log, seq)
      if body_size and not is_plainly_other(entry, first, size, body_size) then entry_at(log, seq) end
    end
    if rules.ask_ahead then rules.ask_ahead(log, entry) end
    if lacks_replay or log.lacks ~= lacks then lacking[#lacking + 1] = at - 1 end
  end
  return lacking
end

-- What the log has grown by, less what a trim that has to wait for the archive is going to take.
local function growth_of(log, limits, old_bytes, added)
  local growth = log.bytes - old_bytes
  if not (has_cold(log) and log.cold.is_over) then return growth end
  if log.bytes - (log.uncounted_bytes or 0) > limits.most_bytes then return 0 end
  return growth - math.floor(math.min(added, math.max(0, count_of(log) - limits.most)) * log.cold.bytes / (log.hot - log.first))
end

-- For an entry that was not appended because of the one at `seq`.
local function skipped_for(log, added, position, kind, seq, entry, mark)
  local first, size, body_size = added[seq], nil, nil
  if not first then first, size, body_size = header_at(log, seq) end
  local before = seq - 1 > log.head and mark or mark_at(log, seq - 1) or mark
  if is_plainly_other(entry, first, size, body_size) then
    return {position = position, reason = 'other', seq = seq, mark_before = before}
  end
  return {position = position, reason = kind, seq = seq, entry = body_size and entry_at(log, seq) or first, mark_before = before}
end

-- `job` has the fields of `Append`.
-- `rules` may have: `fields` of the state, to be read with the rest and given to `opened`; `refusal`, which returns a
-- word against an entry, whether its sender is a stranger, and the seq of one that says the same; `added` and
-- `trimmed`, to hear of each entry; `state`, which returns fields to write; and for a log with a cold part,
-- `ask_ahead` and `is_stranger`, which are given each entry before any is appended.
-- Returns `Appended`, and the log.
local function append(keys, job, rules)
  local limits, entries = limits_in(job), job.entries
  local log, stamp, one, two, three = open_log(keys, writer, unpack(rules.fields or NOTHING))
  take_loan(log, job.loan)
  if rules.opened then rules.opened(log, one, two, three) end
  local old_head, old_mark, old_bytes, old_large = log.head, log.head_mark, log.bytes, log.large
  local mark = struct.pack('>I6', math.max(now, log.born, time_of(old_mark))) .. nonce
  local latest, from, highest, done, untraceable = 0, old_head + 1, 0, NOTHING, false
  if stamp then
    local stamp_from, stamp_to
    latest, stamp_from, stamp_to = struct.unpack(STAMP, stamp)
    -- A batch that lands after a later one would reorder.
    untraceable = latest > batch
    if latest == batch and #entries > 0 then
      from, highest = stamp_from, #stamp > STAMP_INDEX_AT and struct.unpack('>H', stamp, STAMP_INDEX_AT) or BY_BACKEND
      -- A large batch comes in parts. One that may have been here before could repeat if its traces are trimmed.
      if struct.unpack('>H', entries[1]) % BY_BACKEND <= highest then
        done, untraceable = replayed(log, stamp_from, stamp_to), from < log.first
      end
    end
  elseif log.exists and shared.writer ~= '' then
    forget_old_writers(log.state, now, STAMP_TIME_AT)
  end

  if has_cold(log) then
    local lacking = ask_ahead(log, entries, mark, done, rules)
    if log.lacks then return wish_of(log, lacking, done ~= NOTHING), log end
  end

  local head, writes, added, skipped = old_head, {}, {}, {}
  for at = 1, #entries do
    local entry, position = mark .. entries[at], at - 1
    local index = struct.unpack(HEADER, entry, HEADER_AT)
    local key, seq, kind = key_field(entry), done[index], 'replay'
    local refusal, is_stranger, same
    effort = effort + 5 + #entry / 100
    if rules.refusal and not seq then refusal, is_stranger, same = rules.refusal(log, position, entry, added, key) end
    -- A resend finds its entry though the rules would refuse it now, or its sender would take it for unsent.
    if key and not seq and not is_stranger then
      seq, kind = added[key] or tonumber(redis.call('HGET', log.entries, key)) or log.cold_keys and log.cold_keys[key], 'duplicate'
      if seq and seq <= old_head and not is_kept(header_at(log, seq), limits.keep_ms) then seq = nil end
    end
    if same and not seq then seq, kind = same, 'duplicate' end
    if seq then
      skipped[#skipped + 1] = skipped_for(log, added, position, kind, seq, entry, mark)
    elseif refusal or untraceable then
      skipped[#skipped + 1] = {position = position, reason = refusal or 'unknown'}
    else
      head, log.bytes, highest = head + 1, log.bytes + #entry, math.max(highest, index % BY_BACKEND)
      local field = whole(head)
      writes[#writes + 1], writes[#writes + 2], added[head] = field, entry, entry
      if #entry > LARGE_BYTES then writes[#writes + 1], writes[#writes + 2], log.large = 'h' .. field, header_for(entry), head end
      if key then writes[#writes + 1], writes[#writes + 2], added[key] = key, field, head end
      if rules.added then rules.added(log, head, entry, key) end
    end
  end

  local is_overfull = false
  if head > old_head then
    if log.first > old_head then log.oldest = time_of(mark) end
    log.head, log.head_mark = head, mark
    in_slices('HSET', log.entries, writes)
    is_overfull = is_over(log, limits) and trim(keys, log, limits, rules, head - old_head)
    if (limits.copy_ms >= 0 or log.cold) and shelf_in(keys) then
      want_visit(keys, log, now + math.max(0, limits.copy_ms))
      if limits.is_searched and log.cold.copied >= old_head then redis.call('ZADD', keys[#keys], whole(NEVER + now), '+' .. keys[1]) end
    end
    if shared.writer == '' then
      redis.call('HSET', log.state, 'meta', meta_of(log))
    else
      local stamped = struct.pack(STAMP .. 'H', batch, from, head, now, highest)
      redis.call('HSET', log.state, 'meta', meta_of(log), writer, stamped, unpack(rules.state and rules.state(log) or NOTHING))
    end
    if log.large > old_large then redis.call('HSET', log.state, 'large', whole(log.large)) end
    log.prolonged = prolong(log.state, log.entries, log.expires_in, limits)
  elseif log.exists then
    is_overfull = #entries == 0 and is_over(log, limits) and trim(keys, log, limits, rules, 0)
    -- WAIT covers only what this connection wrote, and a duplicate must wait for the first one's replicas too.
    redis.call('HSET', log.state, 'meta', meta_of(log), unpack(rules.state and rules.state(log) or NOTHING))
  end
  save_cold(log)
  return {
    mark = mark, old_head = old_head, old_mark = old_mark, skipped = skipped, is_overfull = is_overfull,
    growth = growth_of(log, limits, old_bytes, head - old_head),
  }, log
end
