-- Frees one player from a match.
-- KEYS: the pool's.
-- ARGV: the match's ID, the player.
-- Reply: 1 if the player was in that match, else 0.
-- Error: KIND.
--include kind.lua

local match, player = unpack(ARGV)

local ticket = load_ticket(redis.call('HGET', PLAYERS, player))
if ticket and ticket.state == MATCHED and ticket.match == match then
  return redis.call('HDEL', PLAYERS, player)
end
return wrong_kind(match, 'match') or wrong_kind(player, 'player') or 0
