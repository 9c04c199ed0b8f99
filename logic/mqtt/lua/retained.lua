#!lua flags=no-writes
-- Reads a page of the retained messages that a filter matches. Arguments: the range of topics that it
-- could match, as ZRANGE takes it, a pattern for a topic and a last slash, and the two limits in bytes.
-- Returns the time, the last topic looked at or false at the end, and topic, value, ...
local LOOKS, MOST = 2000, 200

return each_item(function(keys, arguments)
  local from, to, pattern, most_bytes, largest = unpack(arguments)
  local topics = redis.call('ZRANGE', keys[2], from, to, 'BYLEX', 'LIMIT', 0, LOOKS)
  local found, bytes, last = {}, 0, string.sub(from, 1, 1) == '(' and string.sub(from, 2) or ''
  for _, topic in ipairs(topics) do
    if string.find(topic .. '/', pattern) then
      local size = redis.call('HSTRLEN', keys[1], topic)
      if #found >= 2 * MOST or bytes >= tonumber(most_bytes) or largest ~= '0' and size > tonumber(largest) then
        return {now_ms(), last, found}
      end
      found[#found + 1], found[#found + 2], bytes = topic, redis.call('HGET', keys[1], topic), bytes + size
    end
    last = topic
  end
  return {now_ms(), #topics == LOOKS and last, found}
end)
