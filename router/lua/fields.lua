-- Shared by the scripts on a node's indexes.

-- What a hash holds now, for a list of field, value, ...
local function values_of(key, flat)
  local fields = {}
  for at = 1, #flat / 2 do fields[at] = flat[2 * at - 1] end
  return redis.call('HMGET', key, unpack(fields))
end
