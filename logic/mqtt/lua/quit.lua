#!lua flags=allow-oom
-- Tells a shared subscription that a member's session has been discarded. The argument is that session.
return each_item(function(keys, arguments)
  local q = open_queue(keys)
  if not q.exists then return close_queue(q, 0) end
  for id, member in pairs(state_fields(q, 'm')) do
    if member == arguments[1] then redis.call('HDEL', q.state, 'm:' .. id) end
  end
  if redis.call('HDEL', q.state, 'k:' .. arguments[1]) == 1 then mind_absent_members(q) end
  keep_house(q)
  return close_queue(q, 0)
end)
