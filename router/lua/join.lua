#!lua flags=allow-oom
-- Registers a connection: a new one, or (with its `since`) one that Redis may have forgotten.
-- For a user who has come online by it and replaced nobody, the result is just `since`, which is also the `arrival`.
local deadline, policy = shared.deadline, shared.device_policy
local call, max, NOBODY = redis.call, math.max, {}

local function note_leads(keys, connection)
  local by_device, by_platform = leads_to(connection)
  redis.call('HSET', keys[2], by_device, connection.id)
  record(keys, by_platform, connection.id)
  spend(5)
end

local function candidates(keys, count, device, platform)
  if count <= FEW_CONNECTIONS then return connections_in(redis.call('HGETALL', keys[1])) end
  -- The policy allows no crowd, so it has just been changed.
  if policy == 'one' then return connections_in(redis.call('HSCAN', keys[1], 0, 'COUNT', FEW_CONNECTIONS)[2]) end
  local ids, found = redis.call('HMGET', keys[2], leads_to({device = device, platform = platform})), {}
  for _, id in ipairs(ids[1] == ids[2] and {ids[1]} or ids) do
    local value = id and redis.call('HGET', keys[1], id)
    if value then found[#found + 1] = connection_from(id, value) end
  end
  return found
end

local function rivals_of(keys, count, device, platform)
  if count == 0 or device == '' and policy == 'any' then return NOBODY end
  local rivals = {}
  for _, other in ipairs(candidates(keys, count, device, platform)) do
    if device ~= '' and other.device == device or policy == 'one'
        or policy == 'platform' and other.platform == platform then
      rivals[#rivals + 1] = other
    end
  end
  return rivals
end

return each_job(function(keys, join)
  local id, since, issued_at, device, platform = join.id, join.since, join.issued_at, join.device, join.platform
  local count = call('HLEN', keys[1])
  local known = count > 0 and call('HGET', keys[1], id)
  spend(20)
  if known then
    local connection = connection_from(id, known)
    if count > FEW_CONNECTIONS then note_leads(keys, connection) end
    return {outcome = 'ok', since = connection.since, arrival = not since and count == 1 and connection.since or nil}
  end
  if now > deadline then return {outcome = 'late'} end

  local revoked = call('GET', keys[3])
  if revoked and (not issued_at or issued_at <= tonumber(revoked)) then return {outcome = 'revoked'} end

  local all_kicked, device_kicked, leaving, offline = unpack(call('HMGET', keys[2], 'kicked', 'kicked ' .. device, 'leaving', 'offline'))
  local kicked, version = max(all_kicked or 0, device_kicked or 0), max(now, (offline or 0) + 1)
  local rivals, newest = rivals_of(keys, count, device, platform), 0
  for at = 1, #rivals do newest = max(newest, rivals[at].since) end
  -- A login that was held up loses to what came after it, like a connection that was forgotten.
  local began = since or join.asked_at
  if began and began <= kicked then return {outcome = 'kicked'} end
  if began and began < newest then return {outcome = 'replaced'} end
  -- Later than all of them, even if the clock was set back.
  since = since or max(version, kicked + 1, newest + 1)

  local arrived = not leaving and count == 0
  if leaving then call('HDEL', keys[2], 'leaving') end
  call('HSET', keys[1], id, whole(since) .. '\n' .. device .. '\n' .. platform .. '\n' .. join.protocol)
  if arrived and since >= version then return since end
  if count == FEW_CONNECTIONS then
    for _, each in ipairs(connections_in(redis.call('HGETALL', keys[1]))) do note_leads(keys, each) end
  elseif count > FEW_CONNECTIONS then
    note_leads(keys, {id = id, device = device, platform = platform})
  end
  local losers = {}
  for at, rival in ipairs(rivals) do
    remove_connection(keys, rival, 4500, 'replaced')
    losers[at] = rival.id
  end
  return {outcome = 'ok', since = since, replaces = losers, arrival = arrived and version or nil}
end)
