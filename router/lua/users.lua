-- Shared by the scripts on a user's connections. Their keys: the route, the record, the revocation.
-- A route's field is a connection's id, and its value is since, device, platform and protocol, a line each.
local RECORD_MS = 7 * 86400 * 1000
local now = now_ms()

local function connections_of(route)
  local flat, found = redis.call('HGETALL', route), {}
  for at = 1, #flat, 2 do
    local since, device, platform = string.match(flat[at + 1], '^(%d+)\n([^\n]*)\n([^\n]*)')
    found[#found + 1] = {id = flat[at], since = tonumber(since), device = device, platform = platform}
  end
  return found
end

local function record(keys, field, value)
  redis.call('HSET', keys[2], field, value)
  redis.call('PEXPIRE', keys[2], RECORD_MS)
end

-- Only the first to remove a connection says why it closed.
local function remove_connection(keys, id, device, code, reason)
  if redis.call('HDEL', keys[1], id) == 1 then
    record(keys, 'closed', string.format('%d\n', now) .. code .. '\n' .. reason .. '\n' .. device)
  end
end
