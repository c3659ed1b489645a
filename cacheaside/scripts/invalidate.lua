-- Removes every schema's value and lease. A source version stays.
-- KEYS: an entry for each call
-- ARGV: the invalidation channel; then the user's key for each call
-- Reply, for each call: 1
--include entry.lua

local channel = ARGV[1]

return each_entry(1, 1, function(entry, name)
  revoke(entry, channel, name)
  save(entry)
  return 1
end)
