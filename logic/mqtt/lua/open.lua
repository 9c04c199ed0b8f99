#!lua flags=allow-oom
-- Gives a session to a connection, taking it from any other. Arguments: the connection, when it logged in,
-- whether it starts clean, whether it needs a session if there is none, how long that outlives it, its
-- rules, and its will or ''.
-- Returns 'late', 'replaced', 'none', 'new' or 'present', the connections that lost it, its subscriptions
-- and unreleased packet ids as field, value, ..., whether an earlier will is yet to be published, and the
-- subscriptions of a session that was discarded.
local deadline = tonumber(shared[1])

local function contents(q)
  local fields = {}
  for _, letter in ipairs({'s', 'p'}) do
    for name, value in pairs(state_fields(q, letter)) do fields[#fields + 1], fields[#fields + 2] = letter .. ':' .. name, value end
  end
  return fields
end

local function is_will_due(q)
  for _, chore in ipairs(redis.call('LRANGE', q.chores, -1, -1)) do
    if string.sub(chore, 8, 8) == 'w' then return 1 end
  end
  return 0
end

return each_item(function(keys, arguments)
  local id, since, is_clean, is_needed, linger, rules, will = unpack(arguments)
  local q, record, opened, rival_since = open_queue(keys, 'c:' .. id, 'opened', 'since')
  if record then return close_queue(q, {opened, {}, contents(q), is_will_due(q), {}}) end
  if now > deadline then return close_queue(q, {'late'}) end

  local losers, discarded = {}, {}
  if q.exists then
    if q.consumers > 0 and tonumber(since) < tonumber(rival_since) then return close_queue(q, {'replaced'}) end
    for rival, value in pairs(state_fields(q, 'c')) do
      let_go(q, rival, holder_from(value))
      losers[#losers + 1] = rival
    end
    keep_house(q)
    if q.exists and is_clean == '1' then
      for name in pairs(state_fields(q, 's')) do discarded[#discarded + 1] = name end
      destroy(q)
    end
  end
  opened = q.exists and 'present' or is_needed == '1' and 'new' or 'none'
  if opened == 'none' then return close_queue(q, {opened, losers, {}, is_will_due(q), discarded}) end
  if q.exists then set_rules(q, rules) else create(q, rules) end

  -- A will that was still waiting is called off.
  q.will_at = 0
  if will == '' then redis.call('HDEL', q.state, 'will') else redis.call('HSET', q.state, 'will', will) end
  redis.call('HSET', q.state, 'opened', opened, 'since', since)
  local holder = new_holder(q)
  holder.linger = tonumber(linger)
  set_consumers(q, id, holder, 1)
  save_holder(q, id, holder)
  return close_queue(q, {opened, losers, contents(q), is_will_due(q), discarded})
end)
