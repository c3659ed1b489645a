-- Describes a board.
--
-- KEYS, ARGV  as in settings.lua
-- Reply       the number of players, and 1 or 0 for: complete, sealed, rebuilding, removed
--include board.lua

local board, failure = open(true)
if not board then
  return failure
end

local removed = not board.settings and season and season.is_removed()
local complete = not board.lost and not removed
  and (call('HGET', board.meta, 'complete') or not board.settings and season and season.is_unplayed())
return {
  call('ZCARD', board.scores),
  complete and 1 or 0,
  (removed or NOW >= board.sealed) and 1 or 0,
  board.rebuild and 1 or 0,
  removed and 1 or 0,
}
