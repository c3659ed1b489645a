-- Undoes a reservation, if nothing has been charged since. It must not be sent twice:
-- another caller's reservation may have made the same state again.
--
-- KEYS   one for each limit
-- ARGV   for each limit, its algorithm's letter, and what decide.lua gave for it: the
--        states before and after the reservation, and when the first is whole again
-- Reply  1, or 0 if nothing was done
--include clock.lua
--include storage.lua
local now = clock_us()

local limits = {}
for i, key in ipairs(KEYS) do
  local letter, before, after, whole_at = unpack(ARGV, 4 * i - 3, 4 * i)
  local is_log = letter == 'l'
  local current
  if is_log then
    current = redis.call('LINDEX', key, '-1')
  else
    current = redis.call('GET', key)
  end
  if current ~= after then
    return 0
  end
  limits[i] = {key = key, is_log = is_log, before = before, reset = tonumber(whole_at) - now}
end

for _, limit in ipairs(limits) do
  if limit.reset <= 0 then
    redis.call('UNLINK', limit.key)
  elseif limit.is_log then
    redis.call('LTRIM', limit.key, '0', '-2')
    redis.call('EXPIRE', limit.key, ttl(limit.reset))
  else
    redis.call('SET', limit.key, limit.before, 'EX', ttl(limit.reset))
  end
end
return 1
