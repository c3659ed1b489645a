-- Removes a board, whatever its settings and state, and ends its rebuild.
--
-- KEYS, ARGV  as in settings.lua
-- Reply       nil
--include season.lua

if season then
  season.delete()
else
  call('UNLINK', unpack(KEYS, 1, 13))
end
