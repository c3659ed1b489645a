-- Reads a page of a group's dead letters.
-- KEYS: the group's
-- ARGV: the group's, 5 and 6 the XRANGE bounds
-- Reply: {the bound to go on from or '', {{ID, values}...}}
--include bytes.lua
--include group.lua
local page, ended = read_range(dead, ARGV[5], ARGV[6], 64, MOST_BYTES)
return {ended and '' or '(' .. page[#page][1], page}
