#!lua flags=no-writes
-- A user's groups, and whether they have any other conversation.
return each_item(function(keys)
  return {redis.call('SMEMBERS', keys[1]), redis.call('EXISTS', keys[2])}
end)
