-- Starts a job again if the last one left one of the caller's indexes unready.
--
-- KEYS   the shard's
-- ARGV   the shard's
-- Reply  'ok', or an obstacle
--include job.lua

local blocked = obstacle()
if not blocked and redis.call('HEXISTS', STATE, 'phase') == 0 and wanted_unready() then
  enter_records()
end
return blocked or 'ok'
