-- Finds where a walk through a group's dead letters is to end.
-- KEYS, ARGV: the group's
-- Reply: the newest one's ID, '' if there is none, nil for an unknown group, or a LOST error
--include dead.lua
if dead_is_lost() then
  return redis.error_reply('LOST dead')
end
local newest = redis.call('XREVRANGE', dead, '+', '-', 'COUNT', 1)[1]
if newest then
  return newest[1]
end
return (registration() or group_exists()) and ''
