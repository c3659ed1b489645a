-- Reads on through the index, and looks for each entry in the ledger.
--
-- KEYS   the shard's
-- ARGV   the shard's, the entry after which to start
-- Reply  {{entry, ...}, {entry that is not listed, ...}, how many records lack a " <ID>" entry};
--        or an obstacle
--include entry.lua

local blocked = obstacle()
if blocked then
  return blocked
end

local entries, unlisted = redis.call('ZRANGEBYLEX', INDEX, '(' .. ARGV[2], '+', 'LIMIT', '0', '200'), {}
for _, entry in ipairs(entries) do
  if not has_line(redis.call('HGET', LEDGER, id_of(entry) or ''), entry) then
    unlisted[#unlisted + 1] = entry
  end
end
return {entries, unlisted, redis.call('HLEN', LEDGER) - 1 - redis.call('ZLEXCOUNT', INDEX, '[ ', '(!')}
