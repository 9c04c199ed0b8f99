#!lua
-- Appends messages, edits, reactions and recalls, each checked against the conversation as it is then.
local windows, most_reactions = {edit = shared.edit_ms, recall = shared.recall_ms}, shared.most_reactions
-- Of one member. They never go to the archive, and no other limit counts their bytes.
local MOST_MENTIONS = 1000

local function refusal_of_target(log, facts, member, added, keep_ms)
  local seq = facts.target or facts.reply_to
  local entry = seq > member.floor and (added[seq] or header_at(log, seq))
  local target = entry and is_kept(entry, keep_ms) and facts_of(entry)
  if not target or target.kind ~= 'message' then return 'no_message' end
  if facts.reply_to then return nil end
  local moderating = facts.sender == '' or facts.kind == 'recall' and member.role >= ADMIN
  if facts.kind ~= 'react' and target.sender ~= facts.sender and not moderating then return 'not_yours' end
  if target.removed then return 'recalled' end
  local window = windows[facts.kind] or 0
  if window > 0 and time_of(entry) + window < now and not moderating then return 'too_late' end
end

-- Of the conversation at hand. The rules are made once, and not for each.
local keys, job, about, listed, members, index, facts, last, moved
local rules = {fields = {'about', 'listed', 'uncounted'}}
-- The system is everyone's peer.
local PEER = {role = READER + 1, floor = 0}

local function save_index()
  if #index == 0 then return end
  in_slices('ZADD', keys[4], index)
  index = {}
end

-- Those that have been lent, by their target and sender.
local function cold_reactions(log)
  if log.cold_reactions or not log.lent then return log.cold_reactions or NOTHING end
  log.cold_reactions = {}
  for seq, header in pairs(log.lent) do
    local earlier = facts_of(header)
    spend(5)
    if is_cold(log, seq) and earlier.kind == 'react' and not earlier.removed then
      local own = log.cold_reactions[reactions_of(earlier)] or {}
      earlier.seq, own[#own + 1], log.cold_reactions[reactions_of(earlier)] = seq, earlier, own
    end
  end
  return log.cold_reactions
end

-- A reaction that changes nothing is the one before it again. One that stands can always be taken back.
local function refusal_of_reaction(log)
  save_index()
  local all = reactions_of(facts)
  local same = all .. facts.emoji .. '\0'
  local latest = redis.call('ZRANGE', keys[4], '(' .. same .. LAST_SEQ, '[' .. same, 'BYLEX', 'REV', 'LIMIT', 0, 1)[1]
  local count = redis.call('ZLEXCOUNT', keys[4], '[' .. all, '(' .. all .. '\255')
  local latest_seq, latest_undo = latest and seq_ending(string.sub(latest, 1, -2)) or 0, latest and string.sub(latest, -1)
  spend(15)
  for _, earlier in ipairs(cold_reactions(log)[all] or NOTHING) do
    count = count + 1
    if earlier.emoji == facts.emoji and earlier.seq > latest_seq then latest_seq, latest_undo = earlier.seq, earlier.undo end
  end
  if latest_undo == facts.undo then return nil, false, latest_seq end
  if latest_undo and facts.undo == '1' then return nil end
  return count >= most_reactions and 'reactions' or nil
end

-- The edits go before their message, and the oldest first, so that what a reader makes of them holds in between.
local function remove_edits(log)
  while true do
    local edits = indexed(keys, 'e' .. packed(facts.target), 100)
    for at, edit in ipairs(edits) do
      if at > 2 and not may_spend(1) then return 'unfinished' end
      remove_entry(keys, log, seq_ending(edit))
      redis.call('ZREM', keys[4], edit)
    end
    if #edits < 100 then return nil end
  end
end

function rules.opened(log, stored_about, stored_listed, uncounted)
  about, listed, members, index, last, moved = stored_about, stored_listed, {}, {}, nil, nil
  open_uncounted(log, uncounted)
end

function rules.is_stranger(entry)
  local sender = facts_of(entry).sender
  return sender ~= '' and not member_of(keys, sender)
end

function rules.ask_ahead(log, entry)
  local said = facts_of(entry)
  spend(15)
  local seq = said.target or said.reply_to
  if not (seq and is_cold(log, seq)) or rules.is_stranger(entry) then return end
  header_at(log, seq)
  if said.kind == 'react' then ask(log, 'r' .. whole(seq) .. ' ' .. said.sender) end
end

function rules.refusal(log, position, entry, added, key)
  facts, effort = facts_of(entry), effort + 15
  local opening = not about
  if opening and string.sub(job.openers, position + 1, position + 1) ~= 'o' then return 'no_conversation', true end
  local member = (opening or facts.sender == '') and PEER or members[facts.sender] or member_of(keys, facts.sender)
  if not member then return 'stranger', true end
  members[facts.sender] = member
  if facts.sender ~= '' and facts.kind ~= 'recall' then
    if member.role == READER and facts.kind ~= 'react' then return 'reader' end
    if is_blocked(keys, about or job.about, facts.sender) then return 'blocked' end
  end
  local refusal = (facts.target or facts.reply_to) and refusal_of_target(log, facts, member, added, limits_in(job).keep_ms)
  if refusal then return refusal end
  if facts.kind == 'react' then return refusal_of_reaction(log) end
  -- With a key that is taken, it will not be appended.
  if facts.kind == 'recall' and not (key and (added[key] or redis.call('HEXISTS', log.entries, key) == 1 or (log.cold_keys or NOTHING)[key])) then
    return remove_edits(log)
  end
end

function rules.added(log, seq, entry)
  if not about then
    about = job.about
    redis.call('HSET', keys[1], 'about', about)
    for _, user in ipairs({pair_in(about)}) do save_member(keys, user, newcomer(log, READER + 1, 1)) end
  end
  for _, member in ipairs(index_members(seq, facts)) do index[#index + 1], index[#index + 2] = '0', member end
  if facts.kind == 'message' then last = seq end
  for _, user in ipairs(facts.mentions or NOTHING) do
    if user ~= facts.sender and redis.call('HEXISTS', keys[3], user) == 1 then
      local named, written = mention_members(user, seq, facts.sender)
      local own = 'n' .. user .. '\0'
      local count = redis.call('ZLEXCOUNT', keys[4], '[' .. own, '[' .. own .. LAST_SEQ)
      if count > 0 then forget_mentions(keys, 'n', user, count >= MOST_MENTIONS and seq or log.first - 1, 1) end
      redis.call('ZADD', keys[4], '0', named, '0', written)
      spend(8)
    end
    spend(6)
  end
  if facts.kind == 'recall' then
    -- Any that are left had a key in their way that has lapsed.
    for _, edit in ipairs(indexed(keys, 'e' .. packed(facts.target), -1)) do remove_entry(keys, log, seq_ending(edit)) end
    if is_cold(log, facts.target) then amend(keys, log, 'e' .. whole(facts.target), now) end
    remove_entry(keys, log, facts.target)
  end
  note_uncounted(log, seq, facts, 1, #entry)
  moved = whole(next_moment())
end

function rules.trimmed(log, seq, header, size)
  save_index()
  note_trimmed(keys, log, seq, header, size)
end

function rules.state(log)
  return with_uncounted(log, last and {'moved', moved, 'last', whole(last)} or moved and {'moved', moved} or {})
end

local PLAIN = '{"kind":"message"}'
-- As `writes` in usual.lua, these serve every conversation of the call.
local senders, scored, count = {}, {}, 0

local function note_plain(old_head, fields, size)
  for at = 1, count do
    local seq = packed(old_head + at)
    moved = next_moment()
    scored[4 * at - 3], scored[4 * at - 2], scored[4 * at - 1], scored[4 * at] = '0', 'm' .. seq, '0', 'u' .. senders[at] .. '\0' .. seq
  end
  call('ZADD', keys[4], unpack(scored, 1, 4 * count))
  fields[size + 1], fields[size + 2], fields[size + 3], fields[size + 4] = 'moved', whole(moved), 'last', whole(old_head + count)
  effort = effort + 10 * count
  return size + 4
end

-- Members' messages that refer to nothing take the short way. The result is followed by a direct conversation's `about`.
local function send_plain()
  local entries = job.entries
  count = #entries
  for at = 1, count do
    local entry = entries[at]
    local _, sender, key, _, _, extra, sender_at = read('>HHHBI8I4', entry)
    local extra_at = sender_at + sender + key
    if sender == 0 or extra ~= #PLAIN or entry:sub(extra_at, extra_at + extra - 1) ~= PLAIN then return nil end
    senders[at] = entry:sub(sender_at, sender_at + sender - 1)
  end
  local stored = count > 0 and call('HMGET', keys[1], 'meta', 'large', 'cold', writer, 'about', 'listed') or NOTHING
  local is_direct = stored[5] and stored[5]:sub(1, 1) == 'd'
  if not stored[5] or is_direct and not stored[6] then return nil end
  for at = 1, count do
    local sender = senders[at]
    if sender ~= senders[at - 1] then
      local member = call('HGET', keys[3], sender)
      spend(5)
      if not member or member:byte() == READER or is_direct and is_blocked(keys, stored[5], sender) then return nil end
    end
  end
  local result, may_expire = append_usual(keys[1], keys[2], stored, limits_in(job), entries, 1, count, note_plain)
  if may_expire then expire(keys[4], call('PTTL', keys[2])) end
  return result and is_direct and result .. stored[5] or result
end

return each_job(function(own_keys, own_job)
  keys, job = own_keys, own_job
  local plain = not job.loan and send_plain()
  if plain then return plain end
  local appended, log = append(keys, job, rules)
  if appended.wish then return {appended = appended} end
  save_index()
  -- The index lasts as long as the entries.
  if log.prolonged or log.expires_in ~= -1 then expire(keys[4], redis.call('PTTL', keys[2])) end
  return {appended = appended, about = about, is_listed = listed and true}
end)
