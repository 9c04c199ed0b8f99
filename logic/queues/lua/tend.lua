#!lua flags=allow-oom
-- Strikes off the chores that are named, which have been done, and does what has fallen due.
return each_item(function(keys, done)
  local q, is_done, count = open_queue(keys), {}, 0
  for _, name in ipairs(done) do is_done[name] = true end
  for _, chore in ipairs(#done > 0 and redis.call('LRANGE', q.chores, 0, #done - 1) or {}) do
    if not is_done[string.sub(chore, 1, 7)] then break end
    count = count + 1
  end
  if count > 0 then redis.call('LTRIM', q.chores, count, -1) end
  keep_house(q)
  if q.exists then
    q.tended = tick()
    redis.call('HSET', q.state, 'tended', string.format('%d', q.tended))
  end
  return close_queue(q, 0)
end)
