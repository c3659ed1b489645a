-- Removes tags' versions, which no value then matches, and tells the local tiers.
-- KEYS: a tag's key for each call
-- ARGV: the channel of invalidated tags; then the tag for each call
-- Reply, for each call: 1
--include merged.lua

local channel = ARGV[1]

return answer_each(#KEYS, function(i)
  redis.call('UNLINK', KEYS[i])
  redis.pcall('PUBLISH', channel, ARGV[1 + i])
  return 1
end)
