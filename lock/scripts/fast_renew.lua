-- Makes the lease on a lock with a limit of 1 last at least a given time from now.
--
-- KEYS, for each call: state
-- ARGV: owner; then for each call: token, that time
-- Reply, for each call: 1, or 0 if the token does not hold the lock
--include common.lua

local owner = ARGV[1]

return answer_each(#KEYS, function(i)
  local key, token, duration = KEYS[i], ARGV[2 * i], tonumber(ARGV[2 * i + 1])
  -- GETEX counts as a write, after which a server that is out of memory lets the script go on.
  local state = redis.call('GETEX', key) or ''
  local fence, held_until, queued_until, holder = string.match(state, '^(%d+) 1 (%d+) (%d+) (.*)')
  if holder ~= token .. owner or tonumber(held_until) <= now then
    return 0
  end
  held_until = math.max(tonumber(held_until), now + duration)
  local life = ms_until(math.max(held_until, tonumber(queued_until)) + FENCE_RETENTION)
  redis.call('SET', key, fence .. ' 1 ' .. int(held_until) .. ' ' .. queued_until .. ' ' .. holder, 'PX', life)
  return 1
end)
