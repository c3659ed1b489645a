-- Frees a request for the next call. The token is remembered, so that a claim or a renewal
-- that is still on its way cannot take a lease which nobody would use.
-- KEYS: a record for each call
-- ARGV: the lease in milliseconds; then a token for each call
-- Reply, for each call: 1
--include record.lua

local ENDED_TOKENS = 8
local lease_ms = ARGV[1]

return each_record(1, 1, function(record, token)
  if record.answer or has_ended(record, token) then
    return 1
  end
  local owned = record.owner == token
  if owned then
    redis.call('HDEL', record.key, 'fingerprint', 'owner', 'until')
  end
  redis.call('HSET', record.key, 'ended', string.sub(record.ended .. token, -ENDED_TOKENS * #token))
  if owned or not record.owner then
    redis.call('PEXPIRE', record.key, lease_ms)
  end
  return 1
end)
