-- Removes a confirmed season whose retention is over.
--
-- KEYS, ARGV  as in settings.lua
-- Reply       nil
--include season.lua

season.remove()
