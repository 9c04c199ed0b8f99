#!lua flags=no-writes
-- Returns the newest change, and either 1 and the changes after the given one, or 0 and every line.
local function count_of(change)
  return tonumber(string.match(change, '^%d+')) or 0
end

return each_item(function(keys, arguments)
  local lines, changes, known = keys[1], keys[2], arguments[1]
  local newest = redis.call('LINDEX', changes, -1) or ''
  local behind = count_of(newest) - count_of(known)
  if behind >= 0 and redis.call('LINDEX', changes, -1 - behind) == known then
    return {newest, 1, behind > 0 and redis.call('LRANGE', changes, -behind, -1) or {}}
  end
  return {newest, 0, redis.call('HKEYS', lines)}
end)
