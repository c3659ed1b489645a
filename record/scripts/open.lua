-- Makes the shard, or adds the caller's indexes to it. From now on every write keeps them up.
--
-- KEYS   the shard's
-- ARGV   the shard's
-- Reply  'ok', 'differs <stored setting>' or 'lost'
--include settings.lua

local new, refusal = new_settings()
if refusal then
  return refusal
elseif obstacle() == 'lost' then
  return 'lost'
elseif #new > 0 then
  add_settings(new)
end
return 'ok'
