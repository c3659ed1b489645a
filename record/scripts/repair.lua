-- Starts a repair, unless one is under way, and makes the keys that are lost.
--
-- KEYS   the shard's
-- ARGV   the shard's
-- Reply  'ok'; 'unlisted' if no list of the records is left; or 'differs <stored setting>'
--include settings.lua

local new, refusal = new_settings()
if refusal then
  return refusal
end
if #new > 0 or not is_whole then
  add_settings(new)
end
if is_new then
  return 'ok'
elseif not is_whole then
  redis.call('HSET', STATE, 'lost', '1')
  enter('index')
elseif not (marked_lost or is_relisting()) then
  enter('index')
end
return (has_index or has_ledger) and 'ok' or 'unlisted'
