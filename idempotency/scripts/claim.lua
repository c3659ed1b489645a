-- Takes or renews the lease on a request. A renewal thus also restores a record that
-- Redis has lost.
-- KEYS: a record for each call
-- ARGV: the lease and the TTL in milliseconds; then a token and a fingerprint for each call
-- Reply, for each call: a verdict
--include record.lua

local lease_ms, ttl_ms = tonumber(ARGV[1]), tonumber(ARGV[2])

return each_record(2, 2, function(record, token, fingerprint)
  if has_ended(record, token) then
    return {'in flight'} -- a late copy, for which nobody waits
  end
  local verdict = obstacle(record, token, fingerprint)
  if verdict then
    return verdict
  end
  if record.owner == token then
    redis.call('HDEL', record.key, 'until') -- a full server refuses only a script's first write
  end
  redis.call('HSET', record.key, 'fingerprint', fingerprint, 'owner', token, 'until', int(now + lease_ms))
  redis.call('PEXPIRE', record.key, int(lease_ms + ttl_ms))
  return {'yours'}
end)
