-- Shared by the scripts that hand messages out and hear what became of them.

-- Holds up to `most` messages for a holder. It stops once past `most_bytes`, and a first message of more
-- than `largest` bytes stays, unless that is 0. Returns their seqs and their items.
local function take(q, number, most, most_bytes, largest, visibility)
  local seqs, items, bytes, held, timers, looked = {}, {}, 0, {}, {}, 0
  number = string.format('%d', number)
  while #seqs < most and bytes < most_bytes and q.length > 0 and looked < most + SLICE do
    local next_seqs = redis.call('ZRANGE', q.ready, 0, slice_of(q, most - #seqs) - 1)
    if #next_seqs == 0 then break end
    local count, expired = 0, {}
    for at, item in ipairs(redis.call('HMGET', q.items, unpack(next_seqs))) do
      if bytes >= most_bytes or largest > 0 and #item > largest then
        bytes = math.huge
        break
      end
      local seq = next_seqs[at]
      count, q.length, q.bytes = at, q.length - 1, q.bytes - size_of(item)
      if q.timed == 1 and (expiry_of(q, item) or math.huge) <= now then
        expired[#expired + 1] = {seq, item}
      else
        seqs[#seqs + 1], items[#items + 1], bytes = seq, item, bytes + #item
        held[#held + 1], held[#held + 2] = number, seq
        if visibility then timers[#timers + 1], timers[#timers + 2], q.timed = now + visibility, seq, 1 end
      end
    end
    looked = looked + count
    if count > 0 then redis.call('ZREMRANGEBYRANK', q.ready, 0, count - 1) end
    for _, each in ipairs(expired) do bury(q, each[1], each[2], 'expired') end
  end
  in_slices('ZADD', q.held, held)
  in_slices('ZADD', q.timers, timers)
  return seqs, items
end

-- Returns whether more is ready. If so it is another's turn too, and otherwise this one waits.
local function wait_or_pass_on(q, id, waits)
  if redis.call('EXISTS', q.ready) == 1 then
    redis.call('ZREM', q.waiting, id)
    q.to_wake = math.max(q.to_wake, 1)
    return 1
  end
  q.to_wake = 0
  if waits then redis.call('ZADD', q.waiting, 'NX', tick(), id) end
  return 0
end

-- Of the seqs in a text, those that this holder holds.
local function held_among(q, number, text)
  local seqs, own = {}, {}
  for seq in string.gmatch(text, '%d+') do seqs[#seqs + 1] = seq end
  number = string.format('%d', number)
  for from = 1, #seqs, 4000 do
    for at, holder in ipairs(redis.call('ZMSCORE', q.held, unpack(seqs, from, math.min(from + 3999, #seqs)))) do
      if holder == number then own[#own + 1] = seqs[from + at - 1] end
    end
  end
  return own
end

-- `how` is 'acked', 'released', or what give_back takes. No seq is given twice. Returns those that counted.
local function settle(q, number, how, text)
  local seqs = held_among(q, number, text)
  if how == 'acked' then
    for _, seq in ipairs(q.rules.ordered and seqs or {}) do let_next_go(q, seq, redis.call('HGET', q.items, seq)) end
    in_slices('ZREM', q.held, seqs)
    in_slices('HDEL', q.items, seqs)
    if q.timed == 1 then in_slices('ZREM', q.timers, seqs) end
  elseif how == 'released' then
    for _, seq in ipairs(seqs) do
      local item = redis.call('HGET', q.items, seq)
      redis.call('HSET', q.items, seq, string.sub(item, 1, 2) .. '\1' .. string.sub(item, 4))
    end
  else
    for _, seq in ipairs(seqs) do give_back(q, seq, how) end
  end
  return seqs
end
