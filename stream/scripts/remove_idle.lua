-- Removes a group's dead members, and its idle consumers that hold nothing.
-- KEYS: the group's
-- ARGV: the group's, 5 ClaimAfter in ms
-- Reply: 1
--include backlog.lua
--include group.lua
local claim_after, now_ms = tonumber(ARGV[5]), clock_us() / 1000

local alive, all, holder = {}, redis.call('HGETALL', members), redis.call('GET', owner)
for i = 1, #all, 2 do
  if parse_member(all[i + 1]) > now_ms then
    alive[all[i]] = true
  elseif all[i] ~= holder then -- see has_lease in exchange.lua
    redis.call('HDEL', members, all[i])
  end
end

if group_exists() then
  for _, fields in ipairs(redis.call('XINFO', 'CONSUMERS', entries, group)) do
    local info = to_map(fields)
    -- Deleting a consumer would drop its pending entries.
    if info.pending == 0 and not alive[info.name] and (info.idle >= claim_after or info.idle < 0) then
      redis.call('XGROUP', 'DELCONSUMER', entries, group, info.name)
    end
  end
end
return 1
