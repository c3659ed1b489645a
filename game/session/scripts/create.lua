-- Starts a session, and ends those that must make way for it.
--
-- KEYS   the player's hash
-- ARGV   session ID, token digest, identity, data, idle timeout, lifetime,
--        most sessions, "true" if the identity names a device
-- Reply  {record, {ID of a displaced session, ...}}
--include login.lua

local key = KEYS[1]
local id, digest, identity, data = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local idle, lifetime, most, named = tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7]), ARGV[8] == 'true'

-- Returns the IDs of the player's sessions that have expired, and of those that must go.
local function find_endings()
  local expired, displaced, others = {}, {}, {}
  for _, other_id in ipairs(session_ids(key)) do
    local other = live(redis.call('HGET', key, other_id))
    if not other then
      expired[#expired + 1] = other_id
    elseif named and other.identity == identity then
      displaced[#displaced + 1] = other_id
    else
      others[#others + 1] = {id = other_id, seen = other.seen}
    end
  end
  table.sort(others, function(a, b)
    return a.seen < b.seen
  end)
  for i = 1, #others + 1 - most do
    displaced[#displaced + 1] = others[i].id
  end
  return expired, displaced
end

local expired, displaced = find_endings()
local login = {
  digest = digest,
  previous = '-',
  grace = '0',
  created = int(now),
  seen = now,
  expires = now + lifetime,
  idle = idle,
  version = '0',
  identity = identity,
}
local record = format(login)
redis.call('HSET', key, id, record, id .. ':data', data)
outlive(key, login)
for _, ids in ipairs({expired, displaced}) do
  for _, other_id in ipairs(ids) do
    remove(key, other_id)
  end
end
return {record, displaced}
