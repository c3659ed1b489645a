-- Stores an answer, unless another call holds the request or has answered it. A lease that
-- has merely run out is no obstacle: the function has run, and should not run again.
-- KEYS: a record for each call
-- ARGV: the TTL in milliseconds; then a token, a fingerprint and an answer for each call
-- Reply, for each call: a verdict
--include record.lua

local ttl_ms = ARGV[1]

return each_record(1, 3, function(record, token, fingerprint, answer)
  if record.answer and record.owner == token then
    return {'yours'} -- a second copy
  end
  local verdict = obstacle(record, token, fingerprint)
  if verdict then
    return verdict
  end
  redis.call('HDEL', record.key, 'until', 'ended') -- first, so that a full server takes the answer
  redis.call('HSET', record.key, 'fingerprint', fingerprint, 'owner', token, 'answer', answer)
  redis.call('PEXPIRE', record.key, ttl_ms)
  return {'yours'}
end)
