#!lua flags=allow-oom
-- Registers a connection: a new one, or (with its `since`) one that Redis may have forgotten.
-- Returns a verdict, `since`, and the ids of the connections that it replaces.
local deadline, policy = tonumber(shared[1]), shared[2]

local function rivals_of(route, device, platform)
  local rivals = {}
  if device == '' and policy == 'any' then return rivals end
  for _, other in ipairs(connections_of(route)) do
    if device ~= '' and other.device == device or policy == 'one'
        or policy == 'platform' and platform ~= '' and other.platform == platform then
      rivals[#rivals + 1] = other
    end
  end
  return rivals
end

return each_item(function(keys, arguments)
  local id, since, issued_at, device, platform, protocol = unpack(arguments)
  since, issued_at = tonumber(since), tonumber(issued_at)
  local known = redis.call('HGET', keys[1], id)
  if known then return {'ok', tonumber(string.match(known, '^%d+')), {}} end
  if now > deadline then return {'late', 0, {}} end

  local revoked = redis.call('GET', keys[3])
  if revoked and (not issued_at or issued_at <= tonumber(revoked)) then return {'revoked', 0, {}} end

  local kicks = redis.call('HMGET', keys[2], 'kicked', 'kicked ' .. device)
  local kicked = math.max(tonumber(kicks[1] or 0), tonumber(kicks[2] or 0))
  local rivals, newest = rivals_of(keys[1], device, platform), 0
  for _, rival in ipairs(rivals) do newest = math.max(newest, rival.since) end
  if not since then
    -- Later than all of them, even if the clock was set back.
    since = math.max(now, kicked + 1, newest + 1)
  elseif since <= kicked then
    return {'kicked', 0, {}}
  elseif since < newest then
    return {'replaced', 0, {}}
  end

  local losers = {}
  for at, rival in ipairs(rivals) do
    remove_connection(keys, rival.id, rival.device, 4500, 'replaced')
    losers[at] = rival.id
  end
  redis.call('HSET', keys[1], id, string.format('%d\n', since) .. device .. '\n' .. platform .. '\n' .. protocol)
  return {'ok', since, losers}
end)
