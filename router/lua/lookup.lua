#!lua flags=no-writes
-- The fields of each route, in one string, or 0 for one that is crowded.
-- This runs for every message, so it does without each_job. A shared argument says that most likely none exists.
local CROWD, routes, call = 128, {}, redis.call
local are_none = shared[1] and call('EXISTS', unpack(KEYS)) == 0
for at, route in ipairs(KEYS) do
  local count = are_none and 0 or call('HLEN', route)
  if count <= 1 then
    routes[at] = count == 0 and '' or call('HKEYS', route)[1]
  elseif count > CROWD then
    routes[at] = 0
  else
    routes[at] = table.concat(call('HKEYS', route), '\n')
    spend(count)
    if effort > MOST_EFFORT then break end
  end
end
return routes
