-- Adds an event to a channel, trims the window and tells the followers.
-- KEYS: the window.
-- ARGV: the news channel, the window's size, its TTL in ms, for how many microseconds an
--       ID is remembered, random text, the message's ID or '', the encoded message.
-- Reply: the event's cursor.
--include clock.lua
--include window.lua

-- A Cluster copies every message to every node, so a larger record is only announced.
local NEWS_BYTES = 4096
-- A window whose size was lowered, or that remembers a burst of IDs, shrinks over
-- several appends.
local TRIM_STEP = 64

local window = KEYS[1]
local news, size, ttl, memory, nonce, id, message = unpack(ARGV)
local now = clock_us()

-- Returns the text of an 'id:' or 'due:' field's value, and whether its time has come.
local function timed(value)
  local ends, text = string.match(value or '0 ', '^(%d+) (.*)$')
  return text, tonumber(ends) <= now
end

local head, oldest, first_due, next_due, remembered =
  unpack(redis.call('HMGET', window, 'head', 'oldest', 'first_due', 'next_due', 'id:' .. id))
local earlier, forgotten = timed(remembered)
if not forgotten then
  return earlier
end

-- Stores the event and trims the window. Returns the event's cursor and its record.
local function store_event()
  local previous, first = head or origin(nonce), tonumber(oldest or '1')
  local number = sequence(previous) + 1
  local cursor = int(number) .. '.' .. nonce
  local record = previous .. ' ' .. cursor .. ' ' .. int(now) .. ' ' .. message
  local keep_from = math.max(first, math.min(number - tonumber(size) + 1, first + TRIM_STEP))
  redis.call('HSET', window, int(number), record, 'head', cursor, 'oldest', int(keep_from))
  for trimmed = first, keep_from - 1 do
    redis.call('HDEL', window, int(trimmed))
  end
  return cursor, record
end

-- Forgets some of the IDs that are due, and returns the number of the first that is left.
local function forget_ids(from, to)
  for n = from, to do
    local old, due = timed(redis.call('HGET', window, 'due:' .. int(n)))
    if not due then
      return n
    end
    redis.call('HDEL', window, 'due:' .. int(n))
    if select(2, timed(redis.call('HGET', window, 'id:' .. old))) then -- it may have been used again
      redis.call('HDEL', window, 'id:' .. old)
    end
  end
  return to + 1
end

local function update_ids(cursor)
  local first, free = tonumber(first_due or '0'), tonumber(next_due or '0')
  local left = forget_ids(first, math.min(free, first + TRIM_STEP) - 1)
  if id ~= '' then
    local ends = int(now + memory) .. ' '
    redis.call('HSET', window, 'id:' .. id, ends .. cursor, 'due:' .. int(free), ends .. id,
      'first_due', int(left), 'next_due', int(free + 1))
  elseif left > first then
    redis.call('HSET', window, 'first_due', int(left))
  end
end

local cursor, record = store_event()
update_ids(cursor)
redis.call('PEXPIRE', window, ttl)
-- The event is stored, so a refusal to publish must not fail the call.
redis.pcall('PUBLISH', news, #record <= NEWS_BYTES and record or '')
return cursor
