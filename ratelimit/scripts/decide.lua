-- Runs any number of calls, each on any number of limits that pass or fail together.
--
-- KEYS   one for each limit of each call
-- ARGV   one for each call: "action least most max_wait", then for each of its
--        limits " algorithm:quota:period:ticks"
--          take    charges as much of most as fits now, but at least least, for
--                  which it may reserve a slot up to max_wait from now
--          peek    is a take that charges nothing
--          refund  gives least back
-- Reply  for each call: {charged, wait, tightest, remaining, reset, reservation}
--          wait      until least fits; after a charge, until the slot; after a
--                    charge short of most, until least fits again
--          tightest  the limit with least remaining, from 0, and its two figures
--          reservation  only if a slot was reserved: for each limit, {state before, when
--                    that is whole again, state after}, for undo.lua
--
-- Times are in microseconds. Each algorithm is a table of functions:
--   load(key, limit)              its state, or nil if the key holds something else
--   wait(state, limit, cost)      the time until cost fits
--   status(state, limit)          what remains, and the time until all does
--   take(state, limit, cost, at)  charges cost, which fits at that time
--   refund(state, limit, cost)
--   encode(state)                 the string to store or, if it writes_itself, the latest entry
--include clock.lua
local now = clock_us()
--include muldiv.lua
--include storage.lua
--include bucket.lua
--include window.lua
--include log.lua
local algorithms = {b = bucket, f = window, s = window, l = log}

local function parse(text)
  local action, least, most, max_wait = string.match(text, '^(%a+) (%d+) (%d+) (%d+)')
  local call = {action = action, least = tonumber(least), most = tonumber(most), max_wait = tonumber(max_wait)}
  for letter, quota, period, ticks in string.gmatch(text, ' (%a):(%d+):(%d+):(%d+)') do
    call[#call + 1] = {
      algorithm = algorithms[letter],
      slides = letter == 's',
      quota = tonumber(quota),
      period = tonumber(period),
      ticks = tonumber(ticks),
    }
  end
  return call
end

-- Calls that share a key share its state, which is read once and written once.
local states_by_key = {}
local changed_keys, limit_by_changed_key = {}, {}
-- The states of the call in hand, in the order of its limits.
local states = {}

local function load(call, offset)
  for i = 1, #call do
    local key = KEYS[offset + i]
    states[i] = states_by_key[key] or call[i].algorithm.load(key, call[i])
    if not states[i] then
      return false
    end
    states_by_key[key] = states[i]
  end
  return true
end

local function longest_wait(call)
  local longest = 0
  for i = 1, #call do
    local wait = call[i].algorithm.wait(states[i], call[i], call.least)
    if wait > longest then
      longest = wait
    end
  end
  return longest
end

local function tightest(call)
  local index, least, latest
  for i = 1, #call do
    local remaining, reset = call[i].algorithm.status(states[i], call[i])
    if i == 1 or remaining < least or remaining == least and reset > latest then
      index, least, latest = i - 1, remaining, reset
    end
  end
  return index, least, latest
end

local function change(call, offset, cost, at)
  for i = 1, #call do
    local limit, key = call[i], KEYS[offset + i]
    limit.algorithm[call.action](states[i], limit, cost < limit.quota and cost or limit.quota, at)
    if not limit.algorithm.writes_itself and not limit_by_changed_key[key] then
      limit_by_changed_key[key] = limit
      changed_keys[#changed_keys + 1] = key
    end
  end
end

local function reserve(call, offset, wait)
  local records = {}
  for i, limit in ipairs(call) do
    local _, reset = limit.algorithm.status(states[i], limit)
    records[i] = {limit.algorithm.encode(states[i]), int(now + reset)}
  end
  change(call, offset, call.least, now + wait)
  for i, limit in ipairs(call) do
    records[i][3] = limit.algorithm.encode(states[i])
  end
  return records
end

-- Returns what was charged, and the wait for more if that is short of most.
local function take_now(call, offset)
  local charged = call.least
  if call.most > charged then
    local _, remaining = tightest(call)
    charged = math.min(call.most, remaining)
  end
  change(call, offset, charged, now)
  return charged, charged < call.most and longest_wait(call) or 0
end

local function decide(call, offset)
  if not load(call, offset) then
    return redis.error_reply('WRONGTYPE not the state of a rate limit')
  elseif call.action == 'refund' then
    change(call, offset, call.least)
    return 0
  end
  local charged, wait, reservation = 0, longest_wait(call), nil
  if call.action == 'take' and wait == 0 then
    charged, wait = take_now(call, offset)
  elseif call.action == 'take' and wait <= call.max_wait then
    charged, reservation = call.least, reserve(call, offset, wait)
  end
  local index, remaining, reset = tightest(call)
  return {charged, wait, index, remaining, reset, reservation}
end

local function save(key, state, limit)
  local _, reset = limit.algorithm.status(state, limit)
  if reset > 0 then
    redis.call('SET', key, limit.algorithm.encode(state), 'EX', ttl(reset))
  else
    redis.call('UNLINK', key)
  end
end

local calls_by_text, replies, offset = {}, {}, 0
for i = 1, #ARGV do
  local call = calls_by_text[ARGV[i]] or parse(ARGV[i])
  calls_by_text[ARGV[i]] = call
  replies[i] = decide(call, offset)
  offset = offset + #call
end

for i = 1, #changed_keys do
  local key = changed_keys[i]
  save(key, states_by_key[key], limit_by_changed_key[key])
end
return replies
