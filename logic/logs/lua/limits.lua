-- Shared by the scripts that trim: a log's limits, as logic/logs/retention.py packs them.
local unpacked, MAX_SLACK_MS = {}, 60000

local function limits_from(packed)
  local limits = unpacked[packed]
  if not limits then
    limits = {}
    limits.most, limits.keep_ms, limits.most_bytes, limits.linger_ms, limits.copy_ms, limits.hot_ms, limits.is_searched =
      struct.unpack('>ddddddB', packed)
    limits.is_searched, limits.slack_ms = limits.is_searched == 1, math.min(MAX_SLACK_MS, math.floor(limits.keep_ms / 16))
    unpacked[packed] = limits
  end
  return limits
end

local function limits_in(job)
  return limits_from(job.limits)
end

-- A log's rules may leave some of its entries `uncounted`.
local function count_of(log)
  return log.head - log.first + 1 - (log.uncounted or 0)
end

local function is_over(log, limits)
  local count = count_of(log)
  return count > limits.most or count > 1 and log.bytes - (log.uncounted_bytes or 0) > limits.most_bytes
    or limits.keep_ms > 0 and log.oldest < now - limits.keep_ms
end

-- Whether the log is over its limits for as long as it has a cold part at all.
local function has_outgrown_cold(log, limits)
  local cold = log.cold
  local count = count_of(log) - (log.hot - log.first - cold.uncounted)
  local bytes = log.bytes - (log.uncounted_bytes or 0) - (cold.bytes - cold.uncounted_bytes)
  return count > limits.most or count == limits.most and cold.uncounted == 0 or count > 1 and bytes > limits.most_bytes
    or limits.keep_ms > 0 and time_of(cold.mark) < now - limits.keep_ms
end
