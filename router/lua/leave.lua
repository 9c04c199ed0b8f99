#!lua flags=allow-oom
-- Removes a connection by its id, so a late goodbye cannot touch a newer connection of the same device.
return each_item(function(keys, arguments)
  local id, code, reason = unpack(arguments)
  local known = redis.call('HGET', keys[1], id)
  if known then remove_connection(keys, id, string.match(known, '\n([^\n]*)'), code, reason) end
  return 0
end)
