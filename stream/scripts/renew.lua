-- A heartbeat by itself, for a worker whose exchange is taking long. It only extends
-- what the worker still has, so a late copy is harmless.
-- KEYS: the group's
-- ARGV: the worker's, 10 its term, 11 the number of its last exchange that was answered
-- Reply: {1 if it was renewed, unfinished entries that someone has removed from the stream}
--include heartbeat.lua
local term, answered = ARGV[10], tonumber(ARGV[11])

local _, latest, takes_work = parse_member(redis.call('HGET', members, consumer))
if latest == 0 or latest < answered or redis.call('HGET', meta, term_field) ~= term
  or ordered and redis.call('GET', owner) ~= consumer then
  return {0, {}}
end
allow_when_full()
heartbeat()
set_member(consumer, latest, takes_work and '1' or '0')
if repinned then
  register(mode)
end
return {1, vanished}
