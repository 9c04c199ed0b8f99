#!lua
-- Keeps, or with an empty value removes, retained messages. The keys: the messages by topic, the topics in
-- order, their times of expiry, and the state. Arguments: topic, ttl or 0, value, ...
-- Returns the positions of those that found no room.
local writer, batch, most, most_bytes = 'w:' .. shared[1], tonumber(shared[2]), tonumber(shared[3]), tonumber(shared[4])
local STAMP, WRITER_MS = '>I6I6', 3600 * 1000
local now = now_ms()

return each_item(function(keys, arguments)
  local messages, topics, expiries, state = unpack(keys)
  local stamp, bytes = unpack(redis.call('HMGET', state, writer, 'bytes'))
  bytes = tonumber(bytes or 0)
  if stamp then
    -- A batch that lands after a later one would bring old values back.
    if struct.unpack(STAMP, stamp) > batch then return {} end
  else
    local flat = redis.call('HGETALL', state)
    for at = 1, #flat, 2 do
      if flat[at] ~= 'bytes' and select(2, struct.unpack(STAMP, flat[at + 1])) < now - WRITER_MS then redis.call('HDEL', state, flat[at]) end
    end
  end

  local function remove(topic)
    bytes = bytes - redis.call('HSTRLEN', messages, topic)
    redis.call('HDEL', messages, topic)
    redis.call('ZREM', topics, topic)
    redis.call('ZREM', expiries, topic)
  end
  for _, topic in ipairs(redis.call('ZRANGE', expiries, '-inf', now, 'BYSCORE', 'LIMIT', 0, #arguments)) do remove(topic) end

  local refused = {}
  for at = 1, #arguments, 3 do
    local topic, ttl, value = unpack(arguments, at, at + 2)
    local old = redis.call('HSTRLEN', messages, topic)
    if value == '' then
      remove(topic)
    elseif #value > old and bytes - old + #value > most_bytes or old == 0 and redis.call('HLEN', messages) >= most then
      refused[#refused + 1] = (at - 1) / 3
    else
      -- In the place of the message's time, so that its ttl runs on this clock.
      redis.call('HSET', messages, topic, string.sub(value, 1, 6) .. struct.pack('>I6', now) .. string.sub(value, 13))
      redis.call('ZADD', topics, 0, topic)
      if ttl == '0' then redis.call('ZREM', expiries, topic) else redis.call('ZADD', expiries, now + ttl, topic) end
      bytes = bytes - old + #value
    end
  end
  redis.call('HSET', state, writer, struct.pack(STAMP, batch, now), 'bytes', bytes)
  return refused
end)
