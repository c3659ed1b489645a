-- Returns tags' versions for values that are about to be stored, and makes those that are missing.
-- KEYS: a tag's key for each call
-- ARGV: for how many milliseconds a version must last at least; then for each call a
--   version never sent before
-- Reply, for each call: the version
--include merged.lua

local keep_ms = ARGV[1]

return answer_each(#KEYS, function(i)
  local version = redis.pcall('GET', KEYS[i])
  if type(version) == 'string' then
    if redis.call('PTTL', KEYS[i]) < tonumber(keep_ms) then
      redis.call('PEXPIRE', KEYS[i], keep_ms)
    end
    return version
  end
  if version and not string.find(version.err, 'WRONGTYPE', 1, true) then
    error(version)
  end
  redis.call('SET', KEYS[i], ARGV[1 + i], 'PX', keep_ms)
  return ARGV[1 + i]
end)
