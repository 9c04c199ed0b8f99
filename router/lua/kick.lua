#!lua flags=allow-oom
-- Removes a user's connections, or one device's, and returns their ids. The time is kept, so that an
-- Entry which misses the order learns of it when it next registers them.
return each_item(function(keys, arguments)
  local device, revoke = arguments[1], arguments[2] == '1'
  local removed, time = {}, now
  for _, connection in ipairs(connections_of(keys[1])) do
    if device == '' or connection.device == device then
      remove_connection(keys, connection, 4501, 'kicked')
      removed[#removed + 1] = connection.id
      time = math.max(time, connection.since)
    end
  end
  record(keys, device == '' and 'kicked' or 'kicked ' .. device, time)
  if revoke then redis.call('SET', keys[3], math.max(now, tonumber(redis.call('GET', keys[3]) or 0))) end
  return removed
end)
