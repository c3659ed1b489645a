--include shard.lua

-- A script stops taking on more records once it has handled this many entries.
local MAX_WORK = 1000

local function without(entries, others)
  local is_other, rest = {}, {}
  for i = 1, #others do
    is_other[others[i]] = true
  end
  for i = 1, #entries do
    if not is_other[entries[i]] then
      rest[#rest + 1] = entries[i]
    end
  end
  return rest
end

-- Compares a record's line in the ledger with the entries that it should have. Most entries
-- stay in their places, so only the others are looked up.
local function difference(listed, entries)
  local added, removed, count = {}, {}, 0
  for entry in lines(listed) do
    count = count + 1
    if entry ~= entries[count] then
      removed[#removed + 1], added[#added + 1] = entry, entries[count]
    end
  end
  for i = count + 1, #entries do
    added[#added + 1] = entries[i]
  end
  if #added == 1 and #removed == 1 and count == #entries then
    return added, removed
  end
  return without(added, removed), without(removed, entries)
end

local function apply(id, listing, added, removed)
  redis.call('HSET', LEDGER, id, listing)
  if #added == 1 then
    redis.call('ZADD', INDEX, '0', added[1])
  elseif #added > 1 then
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
