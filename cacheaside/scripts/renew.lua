-- Extends leases.
-- KEYS: an entry for each call
-- ARGV: schema, lease in milliseconds; then a token for each call
-- Reply, for each call: 1, or 0 if that lease no longer stands
--include entry.lua

local schema, lease_ms = ARGV[1], tonumber(ARGV[2])

return each_entry(2, 1, function(entry, token)
  if not holds_lease(entry, schema, token) then
    return 0
  end
  entry.leases[schema].kept = now + lease_ms
  save(entry)
  return 1
end)
