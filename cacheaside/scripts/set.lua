-- Invalidates an entry and stores a value in it. A server that is full does only
-- the first, and replies with its error.
-- KEYS: the entry
-- ARGV: the invalidation channel, the user's key, schema,
--   the text, or '' if the value cannot be stored
--   milliseconds it is fresh
--   milliseconds it is kept after that
--   optionally, the high and the low 32 bits of its source version
-- Reply: 1, or 0 if the entry has seen that version or a later one
--include entry.lua

local channel, name, schema, text = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local ttl, grace = tonumber(ARGV[5]), tonumber(ARGV[6])
local high, low = tonumber(ARGV[7] or ''), tonumber(ARGV[8] or '')
local entry = open(KEYS[1])

if high then
  local seen = entry.version
  if seen and (high < seen.high or high == seen.high and low <= seen.low) then
    return 0
  end
  entry.version = {high = high, low = low, kept = now + ttl + grace}
end

revoke(entry, channel, name)
local refusal = text ~= '' and put(entry, schema, text, ttl, grace)
save(entry)
return refusal or 1
