-- Sells some of an offer to a player.
--
-- KEYS   the offer's stock; how many each player has bought
-- ARGV   the player, the quantity
-- Reply  the stock that is left
local MAX_PER_PLAYER = 2

local player, quantity = ARGV[1], tonumber(ARGV[2])
if tonumber(redis.call('HGET', KEYS[2], player) or 0) + quantity > MAX_PER_PLAYER then
  refuse('over_the_cap')
end
if tonumber(redis.call('GET', KEYS[1]) or 0) < quantity then
  refuse('sold_out')
end

redis.call('HINCRBY', KEYS[2], player, int(quantity))
redis.call('PEXPIRE', KEYS[2], int(redis.call('PTTL', KEYS[1])))
return redis.call('DECRBY', KEYS[1], int(quantity))
