#!lua flags=allow-oom
-- Looks at a queue, having made it if there are rules and it is missing. Arguments: the rules or '', and
-- 'peek', 'use', or 'replace' to give an existing queue these rules if its `ordered` and `owner` are the same.
-- Returns false if there is none, or else its rules, birth, length, held, delayed, consumers and filters.
return each_item(function(keys, arguments)
  local q, text, mode = open_queue(keys), arguments[1], arguments[2]
  keep_house(q)
  if not q.exists then
    if text == '' then return close_queue(q, false) end
    create(q, text)
  elseif mode == 'replace' then
    local rules = cjson.decode(text)
    if rules.ordered == q.rules.ordered and rules.owner == q.rules.owner then set_rules(q, text) end
  end
  if mode ~= 'peek' and not q.rules.shared then mind_unused(q, q.rules.expires) end
  local filters, held, timers = {}, redis.call('ZCARD', q.held), redis.call('ZCARD', q.timers)
  for filter in pairs(state_fields(q, 'b')) do filters[#filters + 1] = filter end
  local delayed = timers > 0 and held > 0 and timers - redis.call('ZINTERCARD', 2, q.timers, q.held) or timers
  return close_queue(q, {q.rules_text, q.born, q.length, held, delayed, q.consumers, filters})
end)
