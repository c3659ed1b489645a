-- Changes records that are still as their callers read them.
--
-- KEYS   the shard's; then for each call, the record and a receipt
-- ARGV   the shard's, TTL, a receipt's lifetime; then for each call: ID, what was read as
--        "<_version> <_deleted> <_created>", a count, and that many names and values
-- Reply  for each call 'ok', 'conflict', or a refusal
--include write.lua

local receipt_lifetime, next_arg = ARGV[3], 4

return answer_writes(2, function(i)
  local key, receipt = KEYS[SHARD_KEYS + 2 * i - 1], KEYS[SHARD_KEYS + 2 * i]
  local id, read, first = ARGV[next_arg], ARGV[next_arg + 1], next_arg + 3
  next_arg = first + tonumber(ARGV[next_arg + 2])

  return once(receipt, receipt_lifetime, '', function()
    local version, deleted, created = unpack(redis.call('HMGET', key, '_version', '_deleted', '_created'))
    if read ~= table.concat({version or '', deleted or '', created or ''}, ' ') then
      return 'conflict'
    end
    return save(key, id, version, deleted, ARGV, first, next_arg - 1)
  end)
end)
