-- Stores records whose versions are the highest so far.
--
-- KEYS   the shard's; then for each call, the record
-- ARGV   the shard's, TTL; then for each call: ID, a count, and that many names and values,
--        of which the first two are _version and the version
-- Reply  for each call 'ok', or a refusal
--include write.lua

local next_arg = 3

return answer_writes(1, function(i)
  local key, id, first = KEYS[SHARD_KEYS + i], ARGV[next_arg], next_arg + 2
  next_arg = first + tonumber(ARGV[next_arg + 1])

  local version, deleted = unpack(redis.call('HMGET', key, '_version', '_deleted'))
  local highest, offered = version or deleted, ARGV[first + 1]
  -- A replay also lists a record again if the index and the ledger were lost together.
  if not highest or less(highest, offered) or version == offered and redis.call('HEXISTS', LEDGER, id) == 0 then
    return save(key, id, version, deleted, ARGV, first, next_arg - 1)
  end
  return 'ok'
end)
