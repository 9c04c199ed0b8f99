#!lua
-- Adds items, once however often their batch is tried. Arguments: the rules to create the queue with, if
-- it is to be, and the items. Returns false if there is no queue, or else the positions of the items
-- that a full one refused.
local writer, batch = 'w:' .. shared[1], tonumber(shared[2])
local default_length, default_bytes = tonumber(shared[3]), tonumber(shared[4])
local STAMP, UNNAMED = '>I6I6', string.rep('\0', 8)
local WRITER_MS, PRUNE_ABOVE_FIELDS = 3600 * 1000, 32
local SEEN_MS, SEEN_MOST = 86400 * 1000, 100000
-- A consumer has to come and ask, so a ttl of nothing would never be met.
local LEAST_TTL_FOR_A_WAITER_MS = 500

local function forget_old_writers(q)
  if redis.call('HLEN', q.state) <= PRUNE_ABOVE_FIELDS then return end
  for name, stamp in pairs(state_fields(q, 'w')) do
    if select(2, struct.unpack(STAMP, stamp)) < now - WRITER_MS then redis.call('HDEL', q.state, 'w:' .. name) end
  end
end

-- An item comes with its ttl plus one, or 0, where it will have its time of expiry.
local function with_expiry(q, item, priority, ttl)
  ttl = math.min(ttl > 0 and ttl - 1 or math.huge, q.rules.ttl or math.huge)
  if ttl < LEAST_TTL_FOR_A_WAITER_MS and redis.call('EXISTS', q.waiting) == 1 then ttl = LEAST_TTL_FOR_A_WAITER_MS end
  if ttl < math.huge then q.timed = 1 end
  return struct.pack('>HBBI6', 0, 0, math.min(priority, q.rules.priorities or 0), ttl < math.huge and now + ttl or 0) .. string.sub(item, 11)
end

-- A session's client is told where messages are missing: once for each run of them, and past the limit.
local function mark_overflow(q)
  local notice = shared[5]
  if redis.call('HGET', q.items, string.format('%d', q.last)) == notice then return end
  q.last, q.length, q.bytes = q.last + 1, q.length + 1, q.bytes + size_of(notice)
  local seq = string.format('%d', q.last)
  redis.call('HSET', q.items, seq, notice)
  make_ready(q, seq, notice)
end

local function put(q, arguments)
  local rules, writes, ranks, refused, named = q.rules, {}, {}, {}, false
  local most, most_bytes = rules.max_length or default_length, rules.max_bytes or default_bytes
  local function flush()
    in_slices('HSET', q.items, writes)
    in_slices('ZADD', q.ready, ranks)
    writes, ranks = {}, {}
  end

  for at = 2, #arguments do
    local item = arguments[at]
    local _, _, priority, ttl, size, wait, name = struct.unpack(ITEM, item)
    if name == UNNAMED or not redis.call('ZSCORE', q.seen, name) then
      if ttl > 0 or priority > 0 or rules.ttl then item = with_expiry(q, item, priority, ttl) end
      local has_room = q.length < most and q.bytes + size <= most_bytes
      local fits = has_room or rules.overflow == 'drop-head'
      if fits then
        q.last, q.length, q.bytes, q.largest = q.last + 1, q.length + 1, q.bytes + size, math.max(q.largest, #item)
        local seq = string.format('%d', q.last)
        writes[#writes + 1], writes[#writes + 2] = seq, item
        if wait > 0 then
          delay(q, seq, now + wait)
        elseif not (rules.ordered and lines_up(q, seq, item)) then
          ranks[#ranks + 1], ranks[#ranks + 2], q.to_wake = string.format('%d', rank_of(q.last, item)), seq, q.to_wake + 1
        end
        if not has_room then
          flush()
          drop_heads(q, most, most_bytes, math.huge)
        end
      elseif rules.overflow == 'reject-publish-dlx' then
        dead_letter(q, item, 'maxlen')
      else
        q.dropped = q.dropped + 1
        if rules.session then
          flush()
          mark_overflow(q)
        end
      end
      if not fits then
        refused[#refused + 1] = at - 2
      elseif name ~= UNNAMED then
        named = redis.call('ZADD', q.seen, now, name)
      end
    end
  end
  flush()
  if named then
    redis.call('ZREMRANGEBYSCORE', q.seen, '-inf', now - SEEN_MS)
    redis.call('ZREMRANGEBYRANK', q.seen, 0, -SEEN_MOST - 1)
    redis.call('PEXPIRE', q.seen, SEEN_MS)
  end
  return refused
end

return each_item(function(keys, arguments)
  local q, stamp = open_queue(keys, writer)
  keep_house(q)
  if not q.exists then
    if arguments[1] == '' then return close_queue(q, false) end
    create(q, arguments[1])
  elseif stamp then
    local latest, _, rest = struct.unpack(STAMP, stamp)
    if latest >= batch then
      -- The first try's nudges may have been lost with its answer.
      q.to_wake = q.to_wake + #arguments - 1
      return close_queue(q, cmsgpack.unpack(string.sub(stamp, rest)))
    end
  else
    forget_old_writers(q)
  end
  local refused = put(q, arguments)
  redis.call('HSET', q.state, writer, struct.pack(STAMP, batch, now) .. cmsgpack.pack(refused))
  return close_queue(q, refused)
end)
