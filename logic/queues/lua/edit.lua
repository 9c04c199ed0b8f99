#!lua flags=allow-oom
-- Changes fields of the state. Those that start with b: are the queue's bindings. Arguments: a connection
-- that must hold the queue, or '', and then 'set', 'add' (if it is missing) or 'del', the field, the value, ...
-- Returns false if the queue or the holder is missing, or else the value that each 'add' leaves.
return each_item(function(keys, arguments)
  local q, holder = open_queue(keys, 'c:' .. arguments[1])
  if not q.exists or arguments[1] ~= '' and not holder then return close_queue(q, false) end
  local values = {}
  for at = 2, #arguments, 3 do
    local verb, field, value = unpack(arguments, at, at + 2)
    local is_binding = string.sub(field, 1, 2) == 'b:'
    if verb == 'del' then
      if redis.call('HDEL', q.state, field) == 1 and is_binding then add_chore(q, 'u', string.sub(field, 3)) end
    else
      redis.call(verb == 'add' and 'HSETNX' or 'HSET', q.state, field, value)
      if verb == 'add' then values[#values + 1] = redis.call('HGET', q.state, field) end
      if is_binding then add_chore(q, 'b', string.sub(field, 3)) end
    end
  end
  return close_queue(q, values)
end)
