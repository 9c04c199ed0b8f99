-- Part of every script. ARGV holds the number of items, the shared arguments, and each item's own,
-- every list of them after its length.
local shared = {unpack(ARGV, 3, 2 + ARGV[2])}

-- Calls handle(keys, arguments) for each item, and returns the list of its results.
local function each_item(handle)
  local count = tonumber(ARGV[1])
  local width, at, results = #KEYS / count, 3 + #shared, {}
  for item = 1, count do
    local last = at + ARGV[at]
    results[item] = handle({unpack(KEYS, (item - 1) * width + 1, item * width)}, {unpack(ARGV, at + 1, last)})
    at = last + 1
  end
  return results
end

-- All times come from Redis, so that the clocks of the other machines do not matter.
local function now_ms()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end
