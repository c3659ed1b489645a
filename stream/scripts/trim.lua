-- Removes some of the entries that every group has finished.
-- KEYS: the partition's
-- ARGV: the partition's, 4 Retention in ms, 5 how long to wait after the first group was made, in ms
-- Reply: {how many were removed, 1 if more may be left}
--include backlog.lua
local MOST_ENTRIES, NODE_ENTRIES, FREED_BYTES = 2000, 100, 64 * MOST_BYTES
local retention, delay = tonumber(ARGV[4]), tonumber(ARGV[5])

-- After Redis has lost its data, the first group to return must not trim what the
-- others have yet to see.
if delay > 0 and clock_us() / 1000 < (redis.call('HGET', meta, 'founded') or 0) + delay then
  return {0, 0}
end

local list = list_groups()
if #list == 0 then
  return {0, 0}
end
local keep_from = PAST_THE_END
if retention > 0 then
  keep_from = int(math.max(clock_us() / 1000 - retention, 0)) .. '-0'
end
for _, group in ipairs(list) do
  keep_from = earlier(keep_from, oldest_unfinished(group))
end

-- Freeing takes time too, so the step is sized by the first entry.
local first = redis.call('XRANGE', entries, '-', keep_from, 'COUNT', 1)[1]
local step = math.max(NODE_ENTRIES, math.min(MOST_ENTRIES, math.floor(FREED_BYTES / (first and size_of(first[2]) + 1 or 1))))

-- Only an approximate trim takes a limit. What it leaves is less than one node.
local removed = redis.call('XTRIM', entries, 'MINID', '~', keep_from, 'LIMIT', int(step))
if removed > 0 then
  return {removed, 1}
end
return {redis.call('XTRIM', entries, 'MINID', keep_from), 0}
