-- Declares a board complete.
--
-- KEYS, ARGV  as in settings.lua
-- Reply       nil
--include removed.lua

local board, failure = open_unless_removed()
if not board then
  return failure
end
create(board)
set(board, 'complete', '1')
