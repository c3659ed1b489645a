--include board.lua

-- open for a script that changes the board, which a removed season must refuse: there is
-- nothing to change, and a board made anew would be handed over again.
local function open_unless_removed(even_if_lost)
  local board, failure = open(even_if_lost)
  if board and not board.settings and season and season.is_removed() then
    return nil, redis.error_reply('REMOVED season')
  end
  return board, failure
end
