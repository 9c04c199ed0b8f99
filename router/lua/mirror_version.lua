#!lua flags=no-writes
-- A mirror's latest change.
return {redis.call('LINDEX', KEYS[1], -1)}
