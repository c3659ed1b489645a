-- Reads part of an index. Some of the entries may be those of expired records.
--
-- KEYS   the shard's
-- ARGV   the shard's, the index's name, 1 if descending, where to start, where to stop, limit
-- Reply  {entry, ...}; 'unready <index>'; or an obstacle
--include ledger.lua

local name, descending, start, stop, limit = unpack(ARGV, 2, 6)

local blocked = obstacle() or redis.call('HEXISTS', STATE, 'unready:' .. name) == 1 and 'unready ' .. name
if blocked then
  return blocked
end
prune(tonumber(limit))
return redis.call(descending == '1' and 'ZREVRANGEBYLEX' or 'ZRANGEBYLEX', INDEX, start, stop, 'LIMIT', '0', limit)
