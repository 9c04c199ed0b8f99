#!lua flags=allow-oom
-- On one server: puts a queue on the list of all queues if it exists, and otherwise takes it off.
-- Keys: its state and the list. The argument is its id.
return each_job(function(keys, queue)
  spend(5)
  if redis.call('HEXISTS', keys[1], 'meta') == 1 then return redis.call('ZADD', keys[2], 0, queue[1]) end
  return redis.call('ZREM', keys[2], queue[1])
end)
