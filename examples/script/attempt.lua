-- Uses one of a player's attempts at a tournament.
--
-- KEYS   the attempts used
-- ARGV   when the tournament closes, in milliseconds since 1970
-- Reply  the number of this attempt
local MAX_ATTEMPTS = 3

local remaining_ms = tonumber(ARGV[1]) - now_ms()
if remaining_ms <= 0 then
  refuse('closed')
end
local attempt = tonumber(redis.call('GET', KEYS[1]) or 0) + 1
if attempt > MAX_ATTEMPTS then
  refuse('no_attempts_left')
end

redis.call('SET', KEYS[1], int(attempt), 'PX', int(remaining_ms))
return attempt
