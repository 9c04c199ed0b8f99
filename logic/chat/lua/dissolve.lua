#!lua flags=allow-oom
-- Deletes a conversation, unless it has changed since its last members were removed. Blocks outlive it.
return each_item(function(keys, arguments)
  if redis.call('HGET', keys[1], 'roster') ~= arguments[1] then return 0 end
  local blocks = state_fields({state = keys[1]}, 'b')
  redis.call('UNLINK', unpack(keys))
  for user in pairs(blocks) do redis.call('HSET', keys[1], 'b:' .. user, 1) end
  return 1
end)
