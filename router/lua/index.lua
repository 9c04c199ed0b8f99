#!lua flags=allow-oom
-- Sets the fields that a hash lacks. A plain command would be refused by a full Redis, where users
-- must still be able to log in and read. Arguments: field, value, ...
return each_job(function(keys, fields)
  local missing = {}
  for at, held in ipairs(values_of(keys[1], fields)) do
    if not held then missing[#missing + 1], missing[#missing + 2] = fields[2 * at - 1], fields[2 * at] end
  end
  in_slices('HSET', keys[1], missing)
  return 0
end)
