#!lua flags=allow-oom
-- Sets fields of a hash to a generation, unless they hold a later one. Arguments: field, generation, ...
return each_job(function(keys, claims)
  local raised, changes = {}, {}
  for at, stored in ipairs(values_of(keys[1], claims)) do
    local field, generation = claims[2 * at - 1], claims[2 * at]
    local held = raised[field] or stored
    spend(3, #field)
    if not held or tonumber(held) < tonumber(generation) then
      raised[field], changes[#changes + 1], changes[#changes + 2] = generation, field, generation
    end
  end
  in_slices('HSET', keys[1], changes)
  return 0
end)
