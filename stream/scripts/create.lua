-- Makes a group unless it exists.
-- KEYS: the group's
-- ARGV: the group's, 5 where it starts, in ms, or ''
-- Reply: 1
--include dead.lua
--include repair.lua
local mode, waiting = registration()
ensure_group(ARGV[5], mode, waiting)
register(mode or 'unused')
check_dead()
return 1
