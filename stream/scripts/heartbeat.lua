-- Showing that a worker is alive.
--include worker.lua
local MOST_HELD, CLAIM_PAGE = 50000, 1000

local function set_member(name, latest, takes_work)
  redis.call('HSET', members, name, int(now_ms + claim_after) .. ' ' .. int(latest) .. ' ' .. takes_work)
end

-- Resets the idle time of the worker's entries, and returns their IDs.
local function heartbeat()
  local pending = redis.call('XPENDING', entries, group, '-', '+', MOST_HELD, consumer)
  local held = {}
  for first = 1, #pending, CLAIM_PAGE do
    local last = math.min(first + CLAIM_PAGE - 1, #pending)
    local args = {}
    for i = first, last do
      args[#args + 1] = pending[i][1]
    end
    args[#args + 1] = 'JUSTID'
    local present = {}
    for _, id in ipairs(redis.call('XCLAIM', entries, group, consumer, 0, unpack(args))) do
      present[id] = true
      held[#held + 1] = id
    end
    for i = first, last do
      if not present[pending[i][1]] then
        report_vanished(pending[i][1])
      end
    end
  end
  return held
end
