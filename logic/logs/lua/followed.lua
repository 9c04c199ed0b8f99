-- Shared by the scripts that tell an Entry where a log ends. Entries ask regularly for the logs that they follow, which
-- keeps the state of a quiet log alive: its readers see no gap at the next message.
local grace_ms = tonumber(shared[1])

-- Returns whether there is such a state.
local function keep_alive(state)
  local left = redis.call('PTTL', state)
  if left >= 0 and left < grace_ms then redis.call('PEXPIRE', state, 2 * grace_ms) end
  return left ~= -2
end
