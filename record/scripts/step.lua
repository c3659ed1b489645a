-- Takes the shard's job one step further. A script may touch only the keys that it is given,
-- so each reply names the records for the next step. One that is made in between is in order
-- already, like any that is written while the job runs.
--
-- KEYS   the shard's; the records that the last reply named
-- ARGV   the shard's, the position in the last reply or ''; the IDs of those records
-- Reply  {position, {ID, ...}} while the job goes on; then 'ok', or the refusal that keeps one
--        of the caller's indexes unready; or an obstacle
--include job.lua
--include unique.lua

local BATCH = 100

local function list_entries(cursor)
  local entries = redis.call('ZRANGEBYLEX', INDEX, '(' .. cursor, '+', 'LIMIT', '0', int(BATCH))
  if #entries == 0 then
    return enter('ledger')
  end
  redis.call('HSET', STATE, 'cursor', entries[#entries])
  for _, entry in ipairs(entries) do
    local id = id_of(entry)
    local listed = id and redis.call('HGET', LEDGER, id)
    if not id then
      redis.call('ZREM', INDEX, entry)
    elseif not has_line(listed, entry) then
      redis.call('HSET', LEDGER, id, listed and listed .. '\n' .. entry or entry)
    end
  end
end

local function list_ids(cursor)
  -- Counting ends the phase, since a scan can miss fields if another server takes it over.
  if redis.call('ZLEXCOUNT', INDEX, '[ ', '(!') >= redis.call('HLEN', LEDGER) - 1 then
    return enter_records()
  end
  local next_cursor, found = unpack(redis.call('HSCAN', LEDGER, cursor == '' and '0' or cursor, 'COUNT', int(BATCH)))
  redis.call('HSET', STATE, 'cursor', next_cursor)
  for i = 1, #found, 2 do
    if found[i] ~= '' then
      redis.call('ZADD', INDEX, '0', ' ' .. found[i])
    end
  end
end

-- The job carries on past a record that an index cannot hold, so that a repair always ends.
local function reindex(key, id)
  if redis.call('HEXISTS', key, '_version') == 0 then
    return forget(id)
  end
  local entries = entries_of(key, id, {}, keep_unready)
  local _, removed = difference(redis.call('HGET', LEDGER, id), entries)
  apply(id, table.concat(entries, '\n'), entries, removed)
  for _, expired in ipairs(check_unique(id, entries, keep_unready) or {}) do
    forget(expired)
  end
  local ttl = redis.call('PTTL', key)
  if ttl < 0 then
    redis.call('ZREM', DEADLINES, id)
  elseif not redis.call('ZSCORE', DEADLINES, id) then
    redis.call('ZADD', DEADLINES, int(now() + ttl), id)
  end
  return #entries + #removed
end

local function finish()
  for field, state in pairs(unready_indexes()) do
    if state == 'filling' then
      redis.call('HDEL', STATE, field)
    end
  end
  redis.call('HDEL', STATE, 'phase', 'cursor', 'lost')
end

local function reindex_batch(cursor)
  redis.call('HSET', STATE, 'cursor', cursor) -- the write that a full Redis refuses
  local count, work = #KEYS - SHARD_KEYS, 0
  for i = 1, count do
    work = work + reindex(KEYS[SHARD_KEYS + i], ARGV[2 + i])
    if work >= MAX_WORK or i == BATCH then
      return redis.call('HSET', STATE, 'cursor', ARGV[2 + i])
    end
  end
  finish()
end

local function progress()
  local phase, serial, cursor = unpack(redis.call('HMGET', STATE, 'phase', 'serial', 'cursor'))
  return phase, cursor, phase and serial .. ' ' .. cursor
end

if not is_whole or not has_wanted_settings() then
  return obstacle()
end

local phase, cursor, position = progress()
if phase == 'index' then
  list_entries(cursor)
elseif phase == 'ledger' then
  list_ids(cursor)
elseif position == ARGV[2] then
  reindex_batch(cursor)
end

phase, cursor, position = progress()
if not phase then
  return wanted_unready() or 'ok'
end
local ids = {}
if phase == 'records' then
  for i, entry in ipairs(redis.call('ZRANGEBYLEX', INDEX, '( ' .. cursor, '(!', 'LIMIT', '0', int(BATCH))) do
    ids[i] = string.sub(entry, 2)
  end
end
return {position, ids}
