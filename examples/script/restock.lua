-- Adds to an offer's stock. The offer ends a week after the last delivery.
--
-- KEYS   as for buy.lua
-- ARGV   the quantity
-- Reply  the stock
local WEEK = 7 * 24 * 60 * 60

local stock = redis.call('INCRBY', KEYS[1], ARGV[1])
redis.call('EXPIRE', KEYS[1], WEEK)
redis.call('EXPIRE', KEYS[2], WEEK)
return stock
