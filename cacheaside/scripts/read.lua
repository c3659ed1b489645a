-- Reads values with their age. It runs for every hit, so it picks what it needs out
-- of the layout in entry.lua, and leaves an entry that it cannot read to claim.lua.
-- KEYS: an entry for each call
-- ARGV: schema
-- Reply, for each call: {text, milliseconds it stays fresh}, or {}
--include clock.lua
--include merged.lua

local now = math.floor(clock_us() / 1000)
local schema = ARGV[1]
local field, line = 'v' .. schema, 'value ' .. schema .. ' (%d+) (%d+)'

return answer_each(#KEYS, function(i)
  local held = redis.call('HMGET', KEYS[i], field, 'state')
  local fresh, kept = string.match(held[2] or '', line)
  if held[1] and kept and tonumber(kept) > now then
    return {held[1], tonumber(fresh) - now}
  end
  return {}
end)
