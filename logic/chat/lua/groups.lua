#!lua flags=no-writes
-- A user's groups, or false if they are many; and whether they have any other conversation. Without groups, just the latter.
-- This runs for every login, so it does without each_job.
local FEW_GROUPS, results, call = 500, {}, redis.call
-- Many applications have no chat.
local are_none = #KEYS > 2 and call('EXISTS', unpack(KEYS)) == 0

for job = 1, #KEYS / 2 do
  local groups, others = KEYS[2 * job - 1], KEYS[2 * job]
  local sets = are_none and 0 or call('EXISTS', groups, others)
  local count = sets > 0 and call('SCARD', groups) or 0
  results[job] = count == 0 and sets or {count <= FEW_GROUPS and call('SMEMBERS', groups), sets - 1}
  spend(5 + math.min(count, FEW_GROUPS))
  if effort > MOST_EFFORT then break end
end
return results
