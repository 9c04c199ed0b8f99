#!lua
-- Changes who is in a conversation, and appends the entry that says so.
-- Arguments: the limits, the `roster` that the changes were worked out from, the new `about`, whether
-- newcomers see earlier entries, the changes as JSON from user to role (0 removes), and the entry.
return each_item(function(keys, arguments)
  local expected, about, sees_all = arguments[2], arguments[3], tonumber(arguments[4])
  local rules = {}

  function rules.refusal()
    return (redis.call('HGET', keys[1], 'roster') or '') ~= expected and 'raced' or nil
  end

  function rules.added(log, seq, entry)
    local moved, mark = next_moment(), string.sub(entry, 1, 10)
    local left = struct.pack(LEFT, seq, mark, moved) .. about
    for user, role in pairs(cjson.decode(arguments[5])) do
      if role == 0 then
        redis.call('HDEL', keys[3], user)
        redis.call('HSET', keys[1], 'l:' .. user, left)
      else
        local member = member_of(keys, user) or newcomer(log, role, sees_all)
        member.role = role
        save_member(keys, user, member)
        redis.call('HDEL', keys[1], 'l:' .. user)
      end
    end
    log.also = {'about', about, 'roster', packed(seq) .. mark, 'moved', moved}
  end

  function rules.trimmed(_, seq, entry)
    unindex(keys, seq, facts_of(entry))
  end

  return append(keys, arguments, 6, rules)
end)
