-- Ends a load without storing anything.
-- KEYS: an entry for each call
-- ARGV: schema; then a token for each call
-- Reply, for each call: 1, or 0 if the lease did not stand
--include entry.lua

local schema = ARGV[1]

return each_entry(1, 1, function(entry, token)
  if not holds_lease(entry, schema, token) then
    return 0
  end
  end_lease(entry, schema)
  save(entry)
  return 1
end)
