#!lua flags=allow-oom
-- A log's first seq, which heeds `keep_ms`, its head and that one's mark. If it has had no entry, just the time.
return each_job(function(keys, keep_ms)
  local log = keep_alive(keys[1]) and open_log(keys)
  if not log or log.head == 0 then return now end
  hide_expired(log, tonumber(keep_ms[1]))
  return struct.pack('>I8I8c10', log.first, log.head, log.head_mark)
end)
