-- Gives up a lock with a limit of 1 that nobody waits for.
--
-- KEYS, for each call: state
-- ARGV: owner; then for each call: token
-- Reply, for each call: 1, or 0 if nothing was done and release.lua must decide
--include common.lua

local SHARED_ARGS = 1
local owner = ARGV[1]

local life = ms_until(now + FENCE_RETENTION)

return answer_each(#KEYS, function(i)
  local key, token = KEYS[i], ARGV[SHARED_ARGS + i]
  local fence, held_until, holder = string.match(redis.call('GET', key) or '', '^(%d+) 1 (%d+) 0 (.*)')
  if holder ~= token .. owner or tonumber(held_until) <= now then
    return 0
  end
  redis.call('SET', key, fence .. ' 1 0 0 ', 'PX', life)
  return 1
end)
