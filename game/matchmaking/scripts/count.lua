-- Counts a mode's queue.
-- KEYS: the pool's.
-- ARGV: the mode.
-- Reply: the number of tickets.
--include pool.lua

return redis.call('ZLEXCOUNT', QUEUE, between(prefix_of(ARGV[1]), 0, LAST_PLACE))
