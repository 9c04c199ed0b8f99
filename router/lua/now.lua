#!lua flags=no-writes
-- Redis's time.
return {now_ms()}
