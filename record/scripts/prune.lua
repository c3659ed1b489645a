-- Removes the entries of some expired records.
--
-- KEYS   the shard's
-- ARGV   the shard's
-- Reply  how many records that was, or an obstacle
--include ledger.lua

return obstacle() or prune(200)
