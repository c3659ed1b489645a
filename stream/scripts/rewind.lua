-- Moves a group back to a time, or to its oldest unfinished entry if that is earlier.
-- KEYS: the group's
-- ARGV: the group's, 5 the time in ms, or ''
-- Reply: 1, or a NOGROUP error
--include repair.lua
if not registration() and not group_exists() then
  return redis.error_reply('NOGROUP no such group')
end
allow_when_full()
ensure_group('', registration())
rewind_group(bound_before(ARGV[5]))
return 1
