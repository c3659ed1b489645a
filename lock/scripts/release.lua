-- Gives up a lock or a place in its queue, and hands over to the next waiter.
--
-- KEYS, ARGV: see state.lua; the argument is the life of a tombstone, or '' for none
-- Reply, for each call: the sum of 1 if the token held the lock, and 2 if its queue is in use
--include queue.lua

local function release(lock, id, tombstone)
  local held = holds(lock, id)
  if held then
    remove_holder(lock, id)
  elseif deadline_of(lock, id) > 0 then
    dequeue(lock, id)
  end
  if tombstone ~= '' then
    add_tombstone(lock, id, now + tonumber(tombstone))
  end
  advance(lock)
  return (held and 1 or 0) + (lock.queued_until > 0 and 2 or 0)
end

return each_call({run = release, read = 'GETEX'})
