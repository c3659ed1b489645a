-- Extends the caller's lease of a node number, or leases a free one.
--
-- KEYS   the registry
-- ARGV   owner, the number to try first, how many numbers there are,
--        the layout's epoch and end, the reserve, then each setting's name and value
-- Reply  {number, floor, ceiling, the time in microseconds}; other times are in ms
-- Errors RANGE time, MISMATCH setting ours stored, FULL, CLOSED
--
-- A second copy can only lengthen a lease, or take a number that lapses unused.

--include clock.lua
--include node.lua

local registry = KEYS[1]
local caller, first, count = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local epoch, layout_end, reserve = tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])
local settings = {unpack(ARGV, 7)}

local now_us = clock_us()
local now = math.floor(now_us / 1000)

local function find_mismatch()
  for i = 1, #settings, 2 do
    local name, ours = settings[i], settings[i + 1]
    local stored = redis.call('HGET', registry, name) or 'none'
    if stored ~= ours then
      return redis.error_reply('MISMATCH ' .. name .. ' ' .. ours .. ' ' .. stored)
    end
  end
end

-- Returns the floor. An earlier registry may have been lost, but no ceiling of its can
-- be above that.
local function create_registry()
  redis.call('HSET', registry, 'floor', int(now + reserve), unpack(settings))
  return now + reserve
end

local function lease_node(registry_floor)
  local function grant(write, node, floor, ceiling)
    write(registry, node, caller, floor, ceiling)
    return {tonumber(node), math.max(floor, registry_floor), ceiling, now_us}
  end
  for step = 0, count - 1 do
    local node = int((first + step) % count)
    local owner, floor, ceiling = read_node(registry, node)
    if owner == caller then
      return grant(rewrite_node, node, floor, math.max(ceiling, now + reserve))
    elseif owner == closed_owner(caller) then
      return redis.error_reply('CLOSED the release overtook this renewal')
    elseif ceiling <= now then
      return grant(write_node, node, ceiling, now + reserve)
    end
  end
  return redis.error_reply('FULL every number is leased')
end

if now < epoch or now >= layout_end then
  return redis.error_reply('RANGE ' .. int(now))
end
local registry_floor = tonumber(redis.call('HGET', registry, 'floor') or '')
if not registry_floor then
  return lease_node(create_registry())
end
return find_mismatch() or lease_node(registry_floor)
