-- Who waits for a lock. A place in the queue is a lease too: it lapses unless its
-- waiter renews it, and on a hand-over its deadline becomes that of the hold.
--
-- Tombstones share the set of deadlines, where they have negative scores.
--include holders.lua

local TOKEN_LENGTH = 22
-- Bounds on one call's work. What is left over falls to the next.
local MAX_PRUNED = 256
local MAX_ADMITTED = 64

local function queue_key(lock)
  return KEYS[lock.at + 1]
end

local function deadlines_key(lock)
  return KEYS[lock.at + 2]
end

local function queue_length(lock)
  return lock.queued_until > 0 and redis.call('ZCARD', queue_key(lock)) or 0
end

local function deadline_of(lock, id)
  return lock.queued_until > 0 and tonumber(redis.call('ZSCORE', deadlines_key(lock), id) or 0) or 0
end

local function has_tombstone(lock, id)
  return -deadline_of(lock, id) > now
end

local function keep_queue(lock, deadline)
  lock.queued_until = math.max(lock.queued_until, deadline)
  lock.changed = true
  redis.call('PEXPIRE', queue_key(lock), ms_until(lock.queued_until))
  redis.call('PEXPIRE', deadlines_key(lock), ms_until(lock.queued_until))
end

-- Joins the queue at its end, or renews a place in it.
local function enqueue(lock, id, deadline)
  local last = redis.call('ZRANGE', queue_key(lock), '-1', '-1', 'WITHSCORES')
  redis.call('ZADD', deadlines_key(lock), int(deadline), id)
  redis.call('ZADD', queue_key(lock), 'NX', int(tonumber(last[2] or 0) + 1), id)
  keep_queue(lock, deadline)
end

local function dequeue(lock, ...)
  redis.call('ZREM', queue_key(lock), ...)
  redis.call('ZREM', deadlines_key(lock), ...)
end

-- Refuses id until the deadline, in case one of its requests is still on its way.
local function add_tombstone(lock, id, deadline)
  redis.call('ZADD', deadlines_key(lock), int(-deadline), id)
  keep_queue(lock, deadline)
end

local function hand_over(lock, id, deadline)
  local fence = grant(lock, id, deadline)
  lock.grants = lock.grants or {}
  table.insert(lock.grants, {
    channel = inbox_prefix .. string.sub(id, TOKEN_LENGTH + 1, 2 * TOKEN_LENGTH),
    message = string.format('%s %d %d', string.sub(id, 1, TOKEN_LENGTH), fence, deadline),
  })
end

-- Forgets what has lapsed, and gives whatever is free to the first in the queue.
local function advance(lock)
  if lock.queued_until == 0 then
    return
  end
  local lapsed = redis.call('ZRANGEBYSCORE', deadlines_key(lock), int(-now), int(now), 'LIMIT', '0', int(MAX_PRUNED))
  if #lapsed > 0 then
    dequeue(lock, unpack(lapsed))
  end
  local free = math.min(limit - count_holders(lock), MAX_ADMITTED)
  if free <= 0 then
    return
  end
  for _, id in ipairs(redis.call('ZRANGE', queue_key(lock), '0', int(free - 1))) do
    local deadline = deadline_of(lock, id)
    dequeue(lock, id)
    if deadline > now then
      hand_over(lock, id, deadline)
    end
  end
end
