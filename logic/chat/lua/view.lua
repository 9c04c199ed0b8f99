#!lua flags=no-writes
-- What a member may read, together with the head, so that any later removal lies beyond that head.
-- Arguments: the user, and a time or ''.
-- Returns nothing for a stranger. Else the time, the head and its mark, the seq up to which entries are
-- hidden and its mark, and the place before the first entry that is both the member's and not older than the time.
return each_item(function(keys, arguments)
  local member = member_of(keys, arguments[1])
  if not member then return {} end
  local log = open_log(keys)
  local start, start_mark = member.joined, member.joined_mark
  local since = arguments[2] ~= '' and first_since(log, tonumber(arguments[2])) - 1 or 0
  if since > start then start, start_mark = since, mark_at(log, since) end
  return {now, log.head, log.head_mark, member.floor, member.joined_mark, start, start_mark}
end)
