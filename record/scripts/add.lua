-- Adds to whole numbers.
--
-- KEYS   the shard's; then for each call, the record and a receipt
-- ARGV   the shard's, TTL; then for each call: ID, the receipt's lifetime, field, amount,
--        the least and the greatest result that is allowed
-- Reply  for each call 'ok <result>', 'outside <result>', or another refusal
--include write.lua

local function add(key, id, field, amount, least, greatest)
  local version, deleted, value = unpack(redis.call('HMGET', key, '_version', '_deleted', field))
  if value and not is_whole_number(value) then
    return 'unreadable ' .. field
  end
  local result, raised = sum(value or '0', amount), next_version(version or deleted or '0')
  if less(result, least) or less(greatest, result) then
    return 'outside ' .. result
  elseif not raised then
    return 'exhausted'
  end
  local reply = save(key, id, version, deleted, {'_version', raised, field, result}, 1, 4)
  return reply == 'ok' and 'ok ' .. result or reply
end

return answer_writes(2, function(i)
  local key, receipt = KEYS[SHARD_KEYS + 2 * i - 1], KEYS[SHARD_KEYS + 2 * i]
  local id, receipt_lifetime, field, amount, least, greatest = unpack(ARGV, 6 * i - 3, 6 * i + 2)
  return once(receipt, receipt_lifetime, amount, function()
    return add(key, id, field, amount, least, greatest)
  end)
end)
