-- Takes a block of numbers from a sequence.
--
-- KEYS   the counter
-- ARGV   how many, where the caller's last block ended, where the sequence ends
-- Reply  {the first number, how many, what the counter said}
-- Errors MISSING, EXHAUSTED
--
-- A second copy takes a block that nobody uses, which leaves only a gap.

--include int.lua
--include counter.lua

local counter = KEYS[1]
local size, seen, limit = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])

local stored = read_counter(counter)
if not stored then
  return redis.error_reply('MISSING no such sequence')
end
local first = math.max(stored, seen)
local count = math.min(size, limit - first)
if count <= 0 then
  return redis.error_reply('EXHAUSTED no numbers are left')
end
redis.call('SET', counter, int(first + count))
return {first, count, stored}
