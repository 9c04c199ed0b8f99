-- Shared by the scripts on a user's connections. Their keys: the route, the record, the revocation.
-- A route's field is a connection's id, and its value is since, device, platform and protocol, a line each.
-- The record has `closed`, the kicks, and three times: `leaving`, from when the last connection ended until
-- that is announced, and then `seen` and `offline`, which is the announcement's version.
local RECORD_MS = 30 * 86400 * 1000
local now = now_ms()

local function connection_from(id, value)
  local since, device, platform = string.match(value, '^(%d+)\n([^\n]*)\n([^\n]*)')
  return {id = id, since = tonumber(since), device = device, platform = platform}
end

local function connections_of(route)
  local flat, found = redis.call('HGETALL', route), {}
  for at = 1, #flat, 2 do found[#found + 1] = connection_from(flat[at], flat[at + 1]) end
  return found
end

local function record(keys, field, value)
  redis.call('HSET', keys[2], field, value)
  redis.call('PEXPIRE', keys[2], RECORD_MS)
end

-- Only the first to remove a connection says why it closed.
local function remove_connection(keys, connection, code, reason)
  redis.call('HDEL', keys[1], connection.id)
  record(keys, 'closed', string.format('%d\n', now) .. code .. '\n' .. reason .. '\n' .. connection.device)
  if redis.call('EXISTS', keys[1]) == 0 then record(keys, 'leaving', math.max(now, connection.since + 1)) end
end
