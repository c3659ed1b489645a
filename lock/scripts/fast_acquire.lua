-- Takes a lock with a limit of 1 that nobody holds or waits for.
--
-- KEYS, for each call: state
-- ARGV: owner, lease; then for each call: token
-- Reply, for each call: the fence, or 0 if nothing was done and acquire.lua must decide
--include common.lua

local SHARED_ARGS = 2
local owner, lease_end = ARGV[1], now + tonumber(ARGV[2])

local numbers = string.format('%d 1 %d 0 ', now, lease_end)
local life = ms_until(lease_end + FENCE_RETENTION)

return answer_each(#KEYS, function(i)
  local key, token = KEYS[i], ARGV[SHARED_ARGS + i]
  local taken = numbers .. token .. owner
  local state = redis.call('SET', key, taken, 'NX', 'GET', 'PX', life)
  if state then
    local last_fence = string.match(state, '^(%d+) 1 0 0 $')
    if not last_fence or tonumber(last_fence) >= now then
      return 0
    end
    redis.call('SET', key, taken, 'PX', life)
  end
  return now
end)
