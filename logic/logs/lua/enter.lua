#!lua flags=allow-oom
-- At login: finds where a device's inbox resumes. A named device gets a place of its own at once, so
-- that another device's acks cannot carry it past messages that it was sent and never acked.
-- Returns a wish, or a string that inboxes.py reads: the head, the place to resume at, and the tally if it is known.
local function packed_tally(t)
  return struct.pack('>i8i8i8i8i8', t.unread, t.read_seq, t.head_seq, t.revision, t.expires_in_ms or 0)
end

return each_job(function(keys, entering)
  local device, given, given_mark = entering.device, entering.seq, entering.mark
  local log, own, any, read, stored_marks = open_log(keys, 'd:' .. device, 'any', 'read', 'marks')
  take_loan(log, entering.loan)
  local seq, mark, from = 0, NO_MARK, nil
  if own then
    seq, mark, from = struct.unpack(PLACE, own)
  elseif given and given > 0 and device ~= '' and is_own(log, given, given_mark) then
    seq, mark = given, given_mark
  elseif any and not given then
    seq, mark = struct.unpack(PLACE, any)
  end
  if log.lacks then return wish_of(log) end
  if device ~= '' then
    if not own then make_room_for_device(log) end
    redis.call('HSET', log.state, 'meta', meta_of(log), 'd:' .. device, struct.pack(PLACE, seq, mark, from or seq, now))
    expire(log.state, entering.linger_ms)
  end
  local tally
  if log.head > 0 and entering.keep_ms then
    local marks = open_marks(keys[3], stored_marks, read)
    hide_expired(log, entering.keep_ms)
    ask_where_it_begins(log, marks)
    if log.lacks then return wish_of(log) end
    tally = catch_up(log, marks) and packed_tally(tally_of(log, marks))
    save_marks(log, marks, entering.keep_ms)
  end
  return struct.pack('>I8I8c10I8c10', log.head == 0 and now or log.born, log.head, log.head_mark, seq, mark) .. (tally or '')
end)
