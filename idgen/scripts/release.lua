-- Gives a node number back, with the part of its reserve that was not used.
--
-- KEYS   the registry
-- ARGV   owner, its number, the last millisecond that it stamped
-- Reply  1, or 0 if the number is not the caller's

--include node.lua

local registry = KEYS[1]
local caller, node, last = ARGV[1], ARGV[2], tonumber(ARGV[3])

local owner, floor = read_node(registry, node)
if owner ~= caller then
  return 0
end
rewrite_node(registry, node, closed_owner(caller), floor, math.max(floor, last))
return 1
