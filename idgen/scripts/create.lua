-- Makes a sequence, or raises it. It never lowers one.
--
-- KEYS   the counter
-- ARGV   the least number to hand out from now on
-- Reply  1, or 0 if nothing had to change

--include counter.lua

local counter, first = KEYS[1], ARGV[1]

local stored = read_counter(counter)
if stored and stored >= tonumber(first) then
  return 0
end
redis.call('SET', counter, first)
return 1
