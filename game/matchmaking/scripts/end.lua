-- Forgets a match, which frees its players.
-- KEYS: the pool's.
-- ARGV: the match's ID.
-- Reply: 1 if there was such a match, else 0.
-- Error: KIND.
--include kind.lua

local match = ARGV[1]

local record = redis.call('HGET', MATCHES, match)
if not record then
  return wrong_kind(match, 'match') or 0
end
redis.call('HDEL', MATCHES, match)
redis.call('ZREM', DEADLINES, match)
for id in string.gmatch(string.match(record, '^%d+ (%S+)'), '[^,]+') do
  redis.call('ZADD', DEADLINES, 'XX', int(now + MEMORY), id)
end
return 1
