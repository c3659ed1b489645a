-- Reads the records that range.lua found, unless they have left those entries since.
--
-- KEYS   the shard's; then for each call, the record
-- ARGV   the shard's, a count, that many fields; then for each call, the entry
-- Reply  for each call {value or nil, ...}, 'gone', or an obstacle
--include merged.lua
--include shard.lua

local last_field, blocked = 2 + tonumber(ARGV[2]), obstacle()

return answer_each(#KEYS - SHARD_KEYS, function(i)
  if blocked then
    return blocked
  elseif not redis.call('ZSCORE', INDEX, ARGV[last_field + i]) then
    return 'gone'
  end
  return redis.call('HMGET', KEYS[SHARD_KEYS + i], unpack(ARGV, 3, last_field))
end)
