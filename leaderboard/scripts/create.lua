-- Declares a board complete.
--
-- KEYS, ARGV  as in settings.lua
-- Reply       nil
--include removed.lua

local board, failure = open_to_create()
if not board then
  return failure
end
create(board)
set(board, 'complete', '1')
