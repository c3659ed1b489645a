-- Asks for the right to load, unless a good value has turned up.
-- KEYS: an entry for each call
-- ARGV: schema, lease in milliseconds; then for each call:
--   a token never sent before
--   the caller's earlier tokens, joined, whose replies were lost
--   milliseconds for which a value must stay fresh to count
--   a stored text that the caller cannot use, or ''
-- Reply, for each call: {'value', text, milliseconds it stays fresh}, {'lease'} or {'wait'}
--include entry.lua

local schema, lease_ms = ARGV[1], tonumber(ARGV[2])

return each_entry(2, 4, function(entry, token, earlier, margin, rejected)
  local text, left = get(entry, schema)
  if text == rejected then
    entry.values[schema] = nil
  elseif text == NOT_FOUND or text and left > tonumber(margin) then
    return {'value', text, left}
  end

  local lease = entry.leases[schema]
  if lease and not string.find(earlier, lease.token, 1, true) then
    if lease.awaited == 0 then
      lease.awaited = 1
      save(entry)
    end
    return {'wait'}
  end

  -- A server that is full refuses this write, and so grants no lease.
  redis.call('HSET', entry.key, 'timed', '1')
  entry.leases[schema] = {token = token, kept = now + lease_ms, awaited = lease and lease.awaited or 0}
  save(entry)
  return {'lease'}
end)
