#!lua flags=allow-oom
-- Settles what was pulled. Arguments: how, and then the queue's birth, a holder's number, its seqs, ...
-- Returns false if there is no queue, or else for each holder the seqs that it still held.
return each_item(function(keys, arguments)
  local q, settled = open_queue(keys), {}
  keep_house(q)
  if not q.exists then return close_queue(q, false) end
  for at = 2, #arguments, 3 do
    local is_own = tonumber(arguments[at]) == q.born
    settled[#settled + 1] = is_own and settle(q, tonumber(arguments[at + 1]), arguments[1], arguments[at + 2]) or {}
  end
  return close_queue(q, settled)
end)
