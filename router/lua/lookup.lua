#!lua flags=no-writes
-- The fields of each route, in one string. This runs for every message, so it does without each_item.
local routes = {}
for at = 1, #KEYS do
  routes[at] = table.concat(redis.call('HKEYS', KEYS[at]), '\n')
end
return routes
