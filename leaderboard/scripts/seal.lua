-- Stops a board from taking results.
--
-- KEYS, ARGV  as in settings.lua
-- Reply       nil
--include removed.lua

local board, failure = open_unless_removed(true)
if not board then
  return failure
end
create(board)
-- No time at all, so that a clock that steps back cannot reopen it.
set(board, 'sealed', 0)
if season then
  season.list(board.sealed, NOW)
end
