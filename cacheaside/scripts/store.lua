-- Ends a load by storing its result, if its lease still stands.
-- KEYS: an entry for each call
-- ARGV: schema; then for each call:
--   token
--   the text, or '' if the result cannot be stored and the old one is to go
--   milliseconds it is fresh
--   milliseconds it is kept after that
-- Reply, for each call: 1, or 0 if the lease did not stand
--include entry.lua

local schema = ARGV[1]

return each_entry(1, 4, function(entry, token, text, ttl, grace)
  if not holds_lease(entry, schema, token) then
    return 0
  end
  entry.values[schema] = nil
  local refusal = text ~= '' and put(entry, schema, text, tonumber(ttl), tonumber(grace))
  end_lease(entry, schema)
  save(entry)
  return refusal or 1
end)
