-- Reads players' standings.
--
-- KEYS, ARGV  as in settings.lua, and then the players
-- Reply       the number of players on the board, and then each one's rank and
--             record; the rank is 0 for a player who is not on it
--include board.lua
--include ranking.lua

local board, failure = open()
if not board then
  return failure
end

local reply = {call('ZCARD', board.scores)}
for i = OWN, #ARGV do
  local record = call('HGET', board.players, ARGV[i])
  reply[#reply + 1] = record and rank_of(board, select(3, parse(record))) or 0
  reply[#reply + 1] = record or ''
end
return reply
