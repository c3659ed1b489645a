--include int.lua

-- A node number's record: its owner may stamp the milliseconds above floor, up to
-- and including ceiling. A number that was never leased has no owner.
local function read_node(registry, node)
  local record = redis.call('HGET', registry, node)
  if not record then
    return nil, 0, 0
  end
  local owner, floor, ceiling = string.match(record, '^(%S+) (%d+) (%d+)$')
  if not owner then
    error('WRONGTYPE the record of node ' .. node .. ' is damaged')
  end
  return owner, tonumber(floor), tonumber(ceiling)
end

local function write_node(registry, node, owner, floor, ceiling)
  redis.call('HSET', registry, node, owner .. ' ' .. int(floor) .. ' ' .. int(ceiling))
end

-- write_node for a record that exists. It deletes first, and so works on a server
-- that is full.
local function rewrite_node(registry, node, owner, floor, ceiling)
  redis.call('HDEL', registry, node)
  write_node(registry, node, owner, floor, ceiling)
end

-- What stands for an owner once it has given its number back.
local function closed_owner(owner)
  return 'closed:' .. owner
end
