--include shard.lua

-- A script stops taking on more records once it has handled this many entries.
local MAX_WORK = 1000

-- Compares a record's line in the ledger with the entries that it should have.
local function difference(listed, entries)
  local added, removed, unseen = {}, {}, {}
  for i = 1, #entries do
    unseen[entries[i]] = true
  end
  for entry in lines(listed) do
    if unseen[entry] == nil then
      removed[#removed + 1] = entry
    else
      unseen[entry] = false
    end
  end
  for i = 1, #entries do
    if unseen[entries[i]] then
      added[#added + 1] = entries[i]
    end
  end
  return added, removed
end

local function apply(id, listing, added, removed)
  redis.call('HSET', LEDGER, id, listing)
  if #added > 0 then
    local members = {}
    for i = 1, #added do
      members[2 * i - 1], members[2 * i] = '0', added[i]
    end
    redis.call('ZADD', INDEX, unpack(members))
  end
  if #removed > 0 then
    redis.call('ZREM', INDEX, unpack(removed))
  end
end

-- Removes all trace of a record but its hash, and returns how many entries it had.
local function forget(id)
  local entries = {' ' .. id}
  for entry in lines(redis.call('HGET', LEDGER, id)) do
    entries[#entries + 1] = entry
  end
  redis.call('ZREM', INDEX, unpack(entries))
  redis.call('HDEL', LEDGER, id)
  redis.call('ZREM', DEADLINES, id)
  return #entries
end

local function has_expired(id)
  local deadline = any_expire and redis.call('ZSCORE', DEADLINES, id)
  return deadline and tonumber(deadline) <= now()
end

-- Forgets up to limit records that have expired, and returns how many.
local function prune(limit)
  if not any_expire then
    return 0
  end
  local due, work = redis.call('ZRANGEBYSCORE', DEADLINES, '-inf', int(now()), 'LIMIT', '0', int(limit)), 0
  for count, id in ipairs(due) do
    work = work + forget(id)
    if work >= MAX_WORK then
      return count
    end
  end
  return #due
end
