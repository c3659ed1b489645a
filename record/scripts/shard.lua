--include clock.lua
--include int.lua

-- Every script begins with the same KEYS and ARGV, which its heading calls "the shard's".
--
--   STATE      the settings, and the progress of a job (see job.lua)
--   INDEX      the entries of all indexes (see entry.lua). Since one key holds them all, a
--              program can keep up an index that it has never heard of
--   LEDGER     each record's entries, a line each, which outlast the record itself
--   DEADLINES  the records that expire, scored in milliseconds
--
-- The last three also hold an empty name, so that an empty key is told from a lost one.
local STATE, INDEX, LEDGER, DEADLINES = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local SHARD_KEYS = 4
-- The caller's settings, a line each. A line's first word is its name.
local wanted_settings = ARGV[1]

local settings, marked_lost = unpack(redis.call('HMGET', STATE, 'settings', 'lost'))
local has_index = redis.call('ZSCORE', INDEX, '')
local has_ledger = redis.call('HGET', LEDGER, '')
local deadline_count = redis.call('ZCARD', DEADLINES)

local is_new = not (settings or has_index or has_ledger or deadline_count > 0)
local is_whole = settings and has_index and has_ledger and deadline_count > 0
local any_expire = deadline_count > 1

local function lines(text)
  return string.gmatch(text or '', '[^\n]+')
end

local function has_line(text, line)
  return string.find('\n' .. (text or '') .. '\n', '\n' .. line .. '\n', 1, true)
end

local function first_word(line)
  return string.match(line, '^[^ ]*')
end

local function has_wanted_settings()
  if settings == wanted_settings then
    return true
  end
  for line in lines(wanted_settings) do
    if not has_line(settings, line) then
      return false
    end
  end
  return true
end

-- The reply of a script that cannot use the shard as it is: 'lost', or 'unopened' if the
-- caller must first run open.lua.
local function obstacle()
  if marked_lost or not (is_whole or is_new) then
    return 'lost'
  end
  return not has_wanted_settings() and 'unopened'
end

local now_us

local function now()
  now_us = now_us or clock_us()
  return math.floor(now_us / 1000)
end
