#!lua
-- Appends messages, edits, reactions and recalls, each checked against the conversation as it is then.
-- Arguments: the limits, `about` for a direct conversation that may be new, a letter for each entry
-- ('o' if its sender may open the conversation), and the entries.
-- Returns what append does, then `about`, and whether the members' own lists are known to have it.
local windows = {edit = tonumber(shared[4]), recall = tonumber(shared[5])}

local function refusal_of_target(log, facts, member, added, keep_ms)
  local seq = facts.target or facts.reply_to
  local entry = seq > member.floor and (added[seq] or entry_at(log, seq))
  local target = entry and is_kept(entry, keep_ms) and facts_of(entry)
  if not target or target.kind ~= 'message' then return 'no_message' end
  if facts.reply_to then return nil end
  local moderating = facts.kind == 'recall' and member.role >= ADMIN
  if facts.kind ~= 'react' and target.sender ~= facts.sender and not moderating then return 'not_yours' end
  if target.removed then return 'recalled' end
  local window = windows[facts.kind] or 0
  if window > 0 and time_of(entry) + window < now and not moderating then return 'too_late' end
end

-- Of the conversation at hand. The rules are made once, and not for each.
local keys, arguments, about, listed, members, index, facts, last
local rules = {fields = {'about', 'listed'}}
-- The system is everyone's peer.
local PEER = {role = READER + 1, floor = 0}

function rules.opened(stored_about, stored_listed)
  about, listed, members, index, last = stored_about, stored_listed, {}, {}, nil
end

function rules.refusal(log, position, entry, added)
  facts = facts_of(entry)
  local opening = not about
  if opening and string.sub(arguments[3], position + 1, position + 1) ~= 'o' then return 'no_conversation', true end
  local member = (opening or facts.sender == '') and PEER or members[facts.sender] or member_of(keys, facts.sender)
  if not member then return 'stranger', true end
  members[facts.sender] = member
  if facts.sender ~= '' and facts.kind ~= 'recall' then
    if member.role == READER and facts.kind ~= 'react' then return 'reader' end
    if is_blocked(keys, about or arguments[2], facts.sender) then return 'blocked' end
  end
  return (facts.target or facts.reply_to) and refusal_of_target(log, facts, member, added, limits_in(arguments).keep_ms)
end

function rules.added(log, seq)
  if not about then
    about = arguments[2]
    redis.call('HSET', keys[1], 'about', about)
    for _, user in ipairs({pair_in(about)}) do save_member(keys, user, newcomer(log, READER + 1, 1)) end
  end
  for _, member in ipairs(index_members(seq, facts)) do index[#index + 1], index[#index + 2] = '0', member end
  if facts.kind == 'message' then last = seq end
  if facts.kind == 'recall' then
    for _, edit in ipairs(indexed(keys, 'e' .. packed(facts.target), -1)) do remove_entry(keys, log, seq_ending(edit)) end
    remove_entry(keys, log, facts.target)
  end
  -- As text, since Redis would format a number as a float, which is slow.
  local moved = string.format('%d', next_moment())
  log.also = last and {'moved', moved, 'last', string.format('%d', last)} or {'moved', moved}
end

local function save_index()
  if #index == 0 then return end
  redis.call('ZADD', keys[4], unpack(index))
  index = {}
end

function rules.trimmed(_, seq, entry)
  save_index()
  unindex(keys, seq, facts_of(entry))
end

return each_item(function(own_keys, own_arguments)
  keys, arguments = own_keys, own_arguments
  local result, log = append(keys, arguments, 4, rules)
  save_index()
  -- The index lasts as long as the entries.
  if log.prolonged or log.expires_in ~= -1 then expire(keys[4], redis.call('PTTL', keys[2])) end
  return {result, about, listed and 1 or 0}
end)
