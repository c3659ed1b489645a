-- Adds the messages of several calls. Each call is added whole or refused whole.
-- KEYS: the partition's, then the seen mark of each message that has one
-- ARGV: the partition's, 4 the backlog's cap, 5 the dedup window in ms, then for each call:
--         its number of messages, when they are due: '' | 'after <µs>' | 'at <µs>',
--         and for each message: its number of values, negated if it has a mark, and the values.
--         A single value is all of them packed, each as <length>:<bytes>
-- Reply: for each call, how many messages were new, or the error FULL <backlog> <dead letters>
--include backlog.lua
--include delay.lua
local ARGV = ARGV -- a local is faster, and this is read for each message
local cap, window = tonumber(ARGV[4]), ARGV[5]

local stored, scheduled = check_messages()
local dead_letters, mark_text = tonumber(all_dead or 0), era or '0'
-- The stream's length overstates the backlog, but is cheap, and mostly low enough.
local backlog, measured = stored + scheduled + dead_letters, false

local function measure_backlog()
  local length, list = redis.call('XLEN', entries), list_groups()
  local slowest = #list == 0 and length or 0
  for _, group in ipairs(list) do
    slowest = math.max(slowest, lag(group, length, true) + group.pending + group.waiting)
  end
  return slowest + redis.call('ZCARD', schedule) + dead_letters
end

-- Takes the places of a message in ARGV and KEYS. Returns the next one's, and its own mark.
local function step(arg, key)
  local size = ARGV[arg] + 0
  if size < 0 then
    return arg + 1 - size, key + 1, KEYS[key]
  end
  return arg + 1 + size, key, false
end

-- Returns how many of a call's messages are new, and the places after them.
local function count_new(count, arg, key)
  local new, met, mark = 0, {}, false
  for _ = 1, count do
    arg, key, mark = step(arg, key)
    if not mark or not met[mark] and redis.call('GET', mark) ~= mark_text then
      met[mark] = true
      new = new + 1
    end
  end
  return new, arg, key
end

local function unpack_values(packed)
  local values, at = {}, 1
  while at <= #packed do
    local colon = string.find(packed, ':', at, true)
    local last = colon + string.sub(packed, at, colon - 1)
    values[#values + 1] = string.sub(packed, colon + 1, last)
    at = last + 1
  end
  return values
end

-- Adds a call's new messages, and returns what count_new would have.
local function add_new(count, arg, key, due)
  local new, mark = 0, false
  for _ = 1, count do
    local first = arg + 1
    arg, key, mark = step(arg, key)
    if not mark or redis.call('GET', mark) ~= mark_text then
      local values, last = ARGV, arg - 1
      if first == last then
        values = unpack_values(ARGV[first])
        first, last = 1, #values
      end
      if due then
        add_delayed(due, unpack(values, first, last))
      else
        redis.call('XADD', entries, '*', unpack(values, first, last))
      end
      if mark then
        redis.call('SET', mark, mark_text, 'PX', window)
      end
      new = new + 1
    end
  end
  return new, arg, key
end

-- When a call's messages are due, or false if that is now.
local function due_time(timing)
  local kind, microseconds = string.match(timing, '^(%a+) (.+)$')
  local now = clock_us()
  local due = kind == 'after' and now + microseconds or tonumber(microseconds)
  return due > now and int(due)
end

-- Returns the reply to a call that adds nothing for want of room, and the places after it.
local function refuse(count, arg, key)
  if not measured then
    backlog, measured = measure_backlog(), true
  end
  local new, next_arg, next_key = count_new(count, arg, key)
  if new > 0 and backlog + new > cap then
    return redis.error_reply('FULL ' .. int(backlog) .. ' ' .. int(dead_letters)), next_arg, next_key
  end
  return nil, arg, key
end

local replies, added, appended = {}, false, false
local arg, key, last_arg = 6, 6, #ARGV
while arg <= last_arg do
  local count, timing, reply = ARGV[arg] + 0, ARGV[arg + 1], nil
  arg = arg + 2
  if backlog + count > cap then
    reply, arg, key = refuse(count, arg, key)
  end
  if not reply then
    local due = timing ~= '' and due_time(timing)
    reply, arg, key = add_new(count, arg, key, due)
    backlog = backlog + reply
    added = added or reply > 0
    appended = appended or reply > 0 and not due
  end
  replies[#replies + 1] = reply
end
if appended then
  note_entries_exist()
end
if added then
  store_settings()
  wake_idle()
end
return replies
