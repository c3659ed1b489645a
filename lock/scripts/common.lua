-- What every script shares: the time, and the answering of merged calls.
--
-- A lock's state is '<last fence> <limit> <held until> <queued until> <holder>'.
-- Times are in microseconds. Holders and waiters are known by token .. owner,
-- where the owner is an inbox and a label.
--include clock.lua
--include int.lua
--include merged.lua

-- How long the last fence outlives a lock's use, in case the clock steps back.
local FENCE_RETENTION = 10000000

local now = clock_us()

local function ms_until(time)
  return int((time - now) / 1000 + 1)
end
