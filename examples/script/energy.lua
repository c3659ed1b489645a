-- Spends energy that comes back with time. Spending 0 only tells how much there is.
--
-- KEYS   the player's energy: how much was left, and from when it has been coming back
-- ARGV   the amount
-- Reply  what is left
local MAX, MS_PER_POINT = 30, 5 * 60 * 1000

local amount, now = tonumber(ARGV[1]), now_ms()
local stored = redis.call('HMGET', KEYS[1], 'left', 'since')
local left, since = tonumber(stored[1] or MAX), tonumber(stored[2] or now)

-- Only whole points are added, so the time towards the next one is kept.
local gained = math.max(math.floor((now - since) / MS_PER_POINT), 0)
left, since = left + gained, since + gained * MS_PER_POINT
if left >= MAX then
  left, since = MAX, now
end
if amount > left then
  refuse('tired')
end

left = left - amount
if amount > 0 then
  redis.call('HSET', KEYS[1], 'left', int(left), 'since', int(since))
  -- A player without a key has full energy, so the key can go when that is true again.
  redis.call('PEXPIRE', KEYS[1], int(since + (MAX - left) * MS_PER_POINT - now))
end
return left
