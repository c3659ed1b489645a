-- Takes a lock, or else takes or renews a place in its queue. Asking again with a
-- token that holds the lock renews the lease.
--
-- KEYS, ARGV: see state.lua; the argument is 'wait' or 'try'
-- Reply, for each call: the fence; 0 if refused; -1 if the queue is full; or
--   {the deadline of the place, the time until a holder's lease runs out}
--include queue.lua

local MAX_WAITERS = 10000
local REFUSED, QUEUE_FULL = 0, -1

-- Those who are in already must get through when the server is out of memory.
local function allow_when_full(lock)
  redis.call('GETEX', KEYS[lock.at])
end

local function renew_lease(lock, id)
  allow_when_full(lock)
  if shared then
    -- Only the latest fence is stored. The caller has seen none, so any new one will do.
    return grant(lock, id, lease_end)
  end
  hold(lock, id, lease_end)
  return lock.fence
end

local function keep_place(lock, id, waiters, has_room)
  if deadline_of(lock, id) > 0 then
    allow_when_full(lock)
  elseif waiters >= MAX_WAITERS then
    return QUEUE_FULL
  end
  enqueue(lock, id, place_end)
  if has_room then
    return {place_end, 0} -- advance left work undone
  end
  return {place_end, tonumber(list_holders(lock, 1)[2] or lock.held_until) - now}
end

local function acquire(lock, id, mode)
  if has_tombstone(lock, id) then
    return REFUSED
  end
  advance(lock)
  if holds(lock, id) then
    return renew_lease(lock, id)
  end
  local waiters, has_room = queue_length(lock), count_holders(lock) < limit
  if has_room and waiters == 0 then
    return grant(lock, id, lease_end)
  end
  return mode == 'try' and REFUSED or keep_place(lock, id, waiters, has_room)
end

return each_call({run = acquire, read = 'GET'})
