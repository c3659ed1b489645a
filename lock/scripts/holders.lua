-- Who holds a lock. A single holder is kept in the state itself, which makes the
-- common case one read and one write; a semaphore's are in a sorted set.
--include state.lua

local function holders_key(lock)
  return KEYS[lock.at + keys_per_call - 1]
end

local function holds(lock, id)
  if not shared then
    return lock.holder == id
  end
  return pending(redis.call('ZSCORE', holders_key(lock), id) or 0) > 0
end

local function count_listed(lock)
  return redis.call('ZCOUNT', holders_key(lock), int(now + 1), '+inf')
end

-- If the holders have been evicted, every permit counts as taken until the last
-- lease would have ended.
local function count_holders(lock)
  if not shared then
    return lock.held_until > 0 and 1 or 0
  end
  local listed = count_listed(lock)
  return listed == 0 and lock.held_until > 0 and redis.call('EXISTS', holders_key(lock)) == 0 and limit or listed
end

-- Returns up to count holders as {id, deadline, id, ...}, the first to lapse first.
local function list_holders(lock, count)
  if not shared then
    return lock.held_until > 0 and {lock.holder, lock.held_until} or {}
  end
  return redis.call('ZRANGEBYSCORE', holders_key(lock), int(now + 1), '+inf', 'WITHSCORES', 'LIMIT', '0', int(count))
end

-- Starts or lengthens a lease. None is ever shortened: its holder counts on it.
local function hold(lock, id, deadline)
  if shared and lock.held_until == 0 then
    -- The state may have been evicted, and the holders must not expire for that.
    lock.held_until = tonumber(redis.call('ZRANGE', holders_key(lock), '-1', '-1', 'WITHSCORES')[2] or 0)
  end
  lock.held_until = math.max(lock.held_until, deadline)
  lock.changed = true
  if not shared then
    lock.holder = id
    return
  end
  redis.call('ZADD', holders_key(lock), 'GT', int(deadline), id)
  redis.call('ZREMRANGEBYSCORE', holders_key(lock), '-inf', int(now))
  redis.call('PEXPIRE', holders_key(lock), ms_until(lock.held_until))
end

local function remove_holder(lock, id)
  lock.changed = true
  if shared then
    redis.call('ZREM', holders_key(lock), id)
    if count_listed(lock) > 0 then
      return
    end
  end
  lock.holder = ''
  lock.held_until = 0
end

-- Returns the fence. The clock keeps it rising when the state has gone.
local function grant(lock, id, deadline)
  hold(lock, id, deadline)
  lock.fence = math.max(lock.fence + 1, now)
  return lock.fence
end
