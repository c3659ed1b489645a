--include clock.lua
--include int.lua
--include merged.lua

-- An entry is one hash, so that eviction never parts a value from what guards it.
--
--   v<schema>  '=' and the encoded value, or '-' for "not found"; with tags, either
--              of these after '#' and the tags' versions, as in stamps.go
--   timed      present if the key may outlast a value's freshness, which a plain
--              read then cannot judge
--   state      lines of these forms, with times in milliseconds since 1970:
--                value <schema> <fresh until> <kept until>
--                lease <schema> <token> <kept until> <1 if somebody waits, or 0>
--                version <high 32 bits> <low 32 bits> <kept until>

local NOT_FOUND = '-'
local now = math.floor(clock_us() / 1000)

local function read_state(key)
  local state = redis.pcall('HGET', key, 'state')
  if type(state) ~= 'table' then
    return state or ''
  end
  if not string.find(state.err, 'WRONGTYPE', 1, true) then
    error(state)
  end
  redis.call('UNLINK', key)
  return ''
end

-- Returns what is still alive in an entry. Changes to it take effect in save.
local function open(key)
  local entry = {key = key, values = {}, leases = {}, schemas = {}}
  local state = read_state(key)
  for schema, fresh, kept in string.gmatch(state, 'value (%d+) (%d+) (%d+)') do
    table.insert(entry.schemas, schema)
    if tonumber(kept) > now then
      entry.values[schema] = {fresh = tonumber(fresh), kept = tonumber(kept)}
    end
  end
  for schema, token, kept, awaited in string.gmatch(state, 'lease (%d+) (%S+) (%d+) (%d)') do
    if tonumber(kept) > now then
      entry.leases[schema] = {token = token, kept = tonumber(kept), awaited = tonumber(awaited)}
    end
  end
  local high, low, kept = string.match(state, 'version (%-?%d+) (%d+) (%d+)')
  if high and tonumber(kept) > now then
    entry.version = {high = tonumber(high), low = tonumber(low), kept = tonumber(kept)}
  end
  return entry
end

-- Returns a schema's stored text and for how long it stays fresh, which is negative
-- once it has expired; or nothing.
local function get(entry, schema)
  local value = entry.values[schema]
  local text = value and redis.call('HGET', entry.key, 'v' .. schema)
  if text then
    return text, value.fresh - now
  end
end

-- Writes a schema's text, or returns the error of a server that is full. It must be
-- the call's first write, since Redis refuses no later one.
local function put(entry, schema, text, ttl, grace)
  local reply = redis.pcall('HSET', entry.key, 'v' .. schema, text)
  if type(reply) == 'table' then
    return reply
  end
  local kept = now + ttl + grace
  entry.values[schema] = {fresh = now + ttl, kept = kept}
  if entry.version then
    entry.version.kept = math.max(entry.version.kept, kept)
  end
end

local function holds_lease(entry, schema, token)
  local lease = entry.leases[schema]
  return lease and lease.token == token
end

-- Ends a schema's lease. Waiters also look again by themselves, so a user who may
-- not publish loses only speed.
local function end_lease(entry, schema)
  if entry.leases[schema].awaited == 1 then
    redis.pcall('PUBLISH', entry.key .. ':wake', '')
  end
  entry.leases[schema] = nil
end

-- Returns an entry's state, when the last thing in it ends, and when the first value
-- stops being fresh.
local function encode_state(entry)
  local lines, last, first_stale = {}, 0, math.huge
  for schema, value in pairs(entry.values) do
    table.insert(lines, table.concat({'value', schema, int(value.fresh), int(value.kept)}, ' '))
    last = math.max(last, value.kept)
    first_stale = math.min(first_stale, value.fresh)
  end
  for schema, lease in pairs(entry.leases) do
    table.insert(lines, table.concat({'lease', schema, lease.token, int(lease.kept), int(lease.awaited)}, ' '))
    last = math.max(last, lease.kept)
  end
  local version = entry.version
  if version then
    table.insert(lines, table.concat({'version', int(version.high), int(version.low), int(version.kept)}, ' '))
    last = math.max(last, version.kept)
  end
  return table.concat(lines, '\n'), last, first_stale
end

local function delete_dead_fields(entry)
  local dead = {'timed'}
  for _, schema in ipairs(entry.schemas) do
    if not entry.values[schema] then
      table.insert(dead, 'v' .. schema)
    end
  end
  redis.call('HDEL', entry.key, unpack(dead))
end

-- Writes an entry back. It deletes first, and so works on a server that is full.
local function save(entry)
  local state, last, first_stale = encode_state(entry)
  if state == '' then
    redis.call('UNLINK', entry.key)
    return
  end
  delete_dead_fields(entry)
  if first_stale < last then
    redis.call('HSET', entry.key, 'state', state, 'timed', '1')
  else
    redis.call('HSET', entry.key, 'state', state)
  end
  redis.call('PEXPIRE', entry.key, int(last - now))
end

-- Forgets every schema's value and lease, and tells the local tiers.
local function revoke(entry, channel, name)
  entry.values = {}
  for schema in pairs(entry.leases) do
    end_lease(entry, schema)
  end
  redis.pcall('PUBLISH', channel, name)
end

-- Answers each call of a merged run. ARGV holds a number of shared arguments, and
-- then the same number for each key.
local function each_entry(shared, width, answer)
  return answer_each(#KEYS, function(i)
    local before = shared + (i - 1) * width
    return answer(open(KEYS[i]), unpack(ARGV, before + 1, before + width))
  end)
end
