-- Checks tokens, and restarts their idle timeouts. Calls are merged.
--
-- KEYS   for each call: the player's hash
-- ARGV   for each call: session ID, token digest
-- Reply  for each call: {record, data}, or 0 if the token opens nothing
-- Error  READONLY from a replica, unless it can vouch for the token without a write
--include login.lua
--include merged.lua

-- A server that refuses writes, such as a full one, can still answer. But a demoted primary
-- must say what it is, or no use would be recorded and active sessions would expire.
local function try_write(...)
  local reply = redis.pcall(...)
  if type(reply) == 'table' and string.sub(reply.err, 1, 8) == 'READONLY' then
    error(reply)
  end
  return type(reply) == 'number'
end

-- An expired session goes, or a clock that stepped back would revive it. Otherwise the
-- write changes nothing, but keeps a replica from refusing a token that it has yet to get.
local function refuse(key, id, record)
  local stored = record and parse(record)
  if stored and now >= deadline(stored) then
    try_write('HDEL', key, id, id .. ':data')
  else
    try_write('HDEL', key, '')
  end
  return 0
end

local function check(i)
  local key, id, digest = KEYS[i], ARGV[2 * i - 1], ARGV[2 * i]
  local fields = redis.call('HMGET', key, id, id .. ':data')
  if fresh(fields[1], digest) then
    return fields
  end
  local login = opened(fields[1], digest)
  if not login then
    return refuse(key, id, fields[1])
  end
  if now >= fresh_until(login) then
    login.seen = now
    local record = format(login)
    if try_write('HSET', key, id, record) then
      outlive(key, login)
      fields[1] = record
    end
  end
  return fields
end

return answer_each(#KEYS, check)
