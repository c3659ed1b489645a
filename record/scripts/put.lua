-- Stores records whose versions are the highest so far.
--
-- KEYS   the shard's; then for each call, the record
-- ARGV   the shard's, TTL, a count, that many fields, of which the first is _version; then
--        for each call: ID, and a value for each field
-- Reply  for each call 'ok', or a refusal
--include write.lua

local count, fields = tonumber(ARGV[3]), {}
for i = 1, count do
  fields[2 * i - 1], fields[2 * i] = ARGV[3 + i], ''
end

return answer_writes(1, function(call)
  local at = 3 + call * (count + 1)
  local key, id, offered = KEYS[SHARD_KEYS + call], ARGV[at], ARGV[at + 1]

  local version, deleted = unpack(redis.call('HMGET', key, '_version', '_deleted'))
  local highest = version or deleted
  -- A replay also lists a record again if the index and the ledger were lost together.
  if not highest or less(highest, offered) or version == offered and redis.call('HEXISTS', LEDGER, id) == 0 then
    for i = 1, count do
      fields[2 * i] = ARGV[at + i]
    end
    return save(key, id, version, deleted, fields, 1, 2 * count)
  end
  return 'ok'
end)
