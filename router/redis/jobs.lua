-- Part of every script. ARGV holds the number of jobs, the spare effort, the shared arguments, and each
-- job's own, every list of them after its length. KEYS holds each job's keys, but a last key that all jobs have in
-- common comes only once, at the end.
--
-- Redis serves nobody else during a script, and its clock stands still. So a script counts its *effort*, in
-- about microseconds, wherever its work depends on what is stored and not on its arguments. It takes no
-- further job once that is high, and Logic sends the rest again. Work that could as well be done later is
-- done only while the *spare* effort lasts.
local MOST_EFFORT, BYTES_A_UNIT = 8000, 300
local effort, spare = 0, tonumber(ARGV[2])

local function spend(units, bytes)
  units = units + (bytes or 0) / BYTES_A_UNIT
  effort, spare = effort + units, spare - units
end

-- Whether there is spare effort left for a step, which is then counted.
local function may_spend(units)
  if spare <= 0 then return false end
  effort, spare = effort + units, spare - units
  return true
end

-- `unpack` fails at 8,000 values.
local function sublist(list, from, to)
  if to - from < 4000 then return {unpack(list, from, to)} end
  local part = {}
  for at = from, to do part[at - from + 1] = list[at] end
  return part
end

local function in_slices(command, key, list)
  for at = 1, #list, 4000 do redis.call(command, key, unpack(list, at, math.min(at + 3999, #list))) end
end

-- Every number that may be large goes to Redis through this. Versions 7.2.0 to 7.2.4 would write 1e+8, and all
-- of them take several times as long to format a number themselves.
local function whole(number)
  return string.format('%d', number)
end

-- The members of a sorted set whose score is below a number. Users' rights in Redis, as the first release listed them,
-- do not include ZCOUNT.
local function count_below(key, score)
  local low, high = 0, redis.call('ZCARD', key)
  while low < high do
    local middle = whole((low + high) / 2)
    if tonumber(redis.call('ZRANGE', key, middle, middle, 'WITHSCORES')[2]) < score then low = middle + 1 else high = tonumber(middle) end
    effort = effort + 2
  end
  return low
end

local function mapped(list, change)
  for at = 1, list and #list or 0 do list[at] = change(list[at]) end
  return list
end

-- Script puts a function in the place of each nil for which it has a record: see records.py.
local name_shared, name_arguments, list_result = nil, nil, nil

local read_arguments = name_arguments or sublist
local shared = (name_shared or sublist)(ARGV, 4, 3 + ARGV[3])

-- Returns the number of jobs, how many keys of its own each has, and the key that they have in common, if any.
local function layout_of_keys()
  local count = tonumber(ARGV[1])
  local has_common = #KEYS % count == 1
  return count, math.floor(#KEYS / count), has_common and KEYS[#KEYS] or nil
end

-- The table is made at its full size, since one that grows is rehashed.
local function keys_from(first, width, common)
  if not common then return {unpack(KEYS, first, first + width - 1)} end
  local keys = {unpack(KEYS, first, first + width)}
  keys[width + 1] = common
  return keys
end

-- Calls handle(keys, arguments) for each job that there is time for, and returns the list of its results.
local function each_job(handle)
  local count, width, common = layout_of_keys()
  local at, results = 4 + ARGV[3], {}
  for job = 1, count do
    local last = at + ARGV[at]
    local result = handle(keys_from((job - 1) * width + 1, width, common), read_arguments(ARGV, at + 1, last))
    results[job] = list_result and type(result) == 'table' and list_result(result) or result or false
    if effort > MOST_EFFORT then break end
    at = last + 1
  end
  return results
end

-- All times come from Redis, so that the clocks of the other machines do not matter.
local function now_ms()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- A few of the fields of a hash that start with a letter and a colon, as field, value, ... from a place that the
-- clock chooses. It is for tidying a hash of any size a little at a time.
local FEW_FIELDS = 32

local function some_fields(key, letter, now)
  spend(FEW_FIELDS)
  return redis.call('HSCAN', key, whole(now), 'MATCH', letter .. ':*', 'COUNT', FEW_FIELDS)[2]
end

-- A hash remembers each writer's latest batch, in a *stamp* under `w:WRITER`, for at least an hour. A writer that is
-- new to the hash calls this. `time_at` is where a stamp has its six bytes of time.
local function forget_old_writers(key, now, time_at)
  local flat = redis.call('HLEN', key) > FEW_FIELDS and some_fields(key, 'w', now) or {}
  for at = 1, #flat, 2 do
    if struct.unpack('>I6', flat[at + 1], time_at) < now - 3600 * 1000 then redis.call('HDEL', key, flat[at]) end
  end
end
