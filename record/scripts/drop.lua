-- Takes an index out of the settings, and starts the job that removes its entries.
--
-- KEYS   the shard's
-- ARGV   the shard's, the index's name
-- Reply  'ok', or an obstacle
--include job.lua

local name = ARGV[2]

local blocked = obstacle()
if blocked then
  return blocked
end

local others = {}
for line in lines(settings) do
  if first_word(line) ~= 'index:' .. name then
    others[#others + 1] = line
  end
end
local kept = table.concat(others, '\n')
if kept ~= settings then
  redis.call('HSET', STATE, 'settings', kept)
  redis.call('HDEL', STATE, 'unready:' .. name)
  revisit_records()
end
return 'ok'
