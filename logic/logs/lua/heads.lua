#!lua flags=allow-oom
-- For each log's state: its head and that one's mark, or the time if it has had no entry.
-- This runs for every log that is followed, in each audit, so it does without each_job.
local heads = {}
for at, state in ipairs(KEYS) do
  local meta = keep_alive(state) and redis.call('HGET', state, 'meta')
  local head = meta and struct.unpack('>I6', meta, META_HEAD_AT) or 0
  heads[at] = head == 0 and now or struct.pack('>I8c10', head, string.sub(meta, META_HEAD_MARK_AT))
end
return heads
