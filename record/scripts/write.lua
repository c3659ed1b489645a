--include merged.lua
--include int64.lua
--include unique.lua

-- Besides the struct's fields a record's hash has _version, and _created, which tells it
-- from an earlier record of the same ID and version. A deleted one has only _deleted, the
-- version of the deletion.
--
-- ARGV[2] is the lifetime of what the script writes, in milliseconds, or 0.
local ttl = ARGV[2]

local refusal

local function refuse(_, reply)
  refusal = refusal or reply
end

local function set_expiry(key, id, had_ttl)
  if ttl ~= '0' then
    redis.call('ZADD', DEADLINES, int(now() + tonumber(ttl)), id)
    redis.call('PEXPIRE', key, ttl)
  elseif any_expire or had_ttl then
    redis.call('ZREM', DEADLINES, id)
    redis.call('PERSIST', key)
  end
end

-- Sets fields[first..last], which are names and values in turn, and moves the record's
-- entries to match. version and deleted are what its hash has now. A refusal changes nothing.
local function save(key, id, version, deleted, fields, first, last)
  local values = {}
  for i = first, last, 2 do
    values[fields[i]] = fields[i + 1]
  end
  refusal = nil
  local entries = entries_of(key, id, values, refuse)
  local listed, listing = redis.call('HGET', LEDGER, id), table.concat(entries, '\n')
  local added, removed, expired
  if listing ~= listed then
    added, removed = difference(listed, entries)
    expired = any_unique and check_unique(id, added, refuse)
  end
  if refusal then
    return refusal
  end

  -- A full Redis refuses only a script's first write, and only one that can grow.
  redis.call('HSET', key, unpack(fields, first, last))
  if not version then
    redis.call('HSET', key, '_created', int(now()))
  end
  if deleted then
    redis.call('HDEL', key, '_deleted')
  end
  if added then
    apply(id, listing, added, removed)
  end
  for i = 1, expired and #expired or 0 do
    forget(expired[i])
  end
  -- A hash outlives its deadline, and so perhaps its entries, by a moment.
  set_expiry(key, id, deleted or version and not listed)
  return 'ok'
end

-- Gives every copy of a request the first one's reply. That includes a refusal, or else a
-- late copy could do what its caller was told had not been done.
local function once(receipt, lifetime, request, answer)
  local first_request, reply = string.match(redis.call('GET', receipt) or '', '^(.*)\n(.*)$')
  if reply then
    return first_request == request and reply or 'reused'
  end
  reply = answer()
  if reply ~= 'conflict' then
    redis.call('SET', receipt, request .. '\n' .. reply, 'PX', lifetime)
  end
  return reply
end

-- Answers merged writes, and then prunes more records than they can have made.
local function answer_writes(keys_each, answer)
  local count, blocked = (#KEYS - SHARD_KEYS) / keys_each, obstacle()
  if blocked then
    return answer_each(count, function() return blocked end)
  end
  local replies = answer_each(count, answer)
  prune(2 * count)
  return replies
end
