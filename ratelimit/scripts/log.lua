-- The sliding log: a list with one entry for each call, whatever it cost. Entries
-- carry a running total, so any two give the cost between them. Time never runs
-- backwards in the list: nothing passes before the newest entry's time.
--
-- The state has the oldest and newest entries in the window, or neither. Unlike
-- the other algorithms, this one writes as it goes.
local log = {writes_itself = true}

local function read_entry(key, index)
  local text = redis.call('LINDEX', key, int(index))
  local time, before, cost = string.match(text, '^(%d+):(%d+):(%d+)$')
  if time then
    before = tonumber(before)
    return {index = index, time = tonumber(time), before = before, after = before + tonumber(cost)}
  end
end

local function encode_entry(entry)
  return string.format('%d:%d:%d', entry.time, entry.before, entry.after - entry.before)
end

-- The first entry from index low on whose field is above bound, given one such
-- entry. It is mostly near low, so the strides start small and double.
local function find_entry(key, low, found, field, bound)
  local stride = 0
  while low < found.index do
    local index = math.min(low + stride, floor((low + found.index) / 2))
    local entry = read_entry(key, index)
    if entry and entry[field] > bound then
      found = entry
    else
      low, stride = index + 1, stride * 2 + 1
    end
  end
  return found
end

function log.load(key, limit)
  local length = redis.pcall('LLEN', key)
  if type(length) ~= 'number' then
    return nil
  end
  local state = {key = key, length = length}
  if length > 0 then
    local newest = read_entry(key, length - 1)
    if not newest then
      return nil
    elseif newest.time > now - limit.period then
      state.newest = newest
      state.oldest = find_entry(key, 0, newest, 'time', now - limit.period)
    end
  end
  return state
end

function log.wait(state, limit, cost)
  local oldest, newest = state.oldest, state.newest
  if not newest then
    return 0
  end
  local at = newest.time
  local must_leave = newest.after + cost - limit.quota
  if must_leave > oldest.before then
    local last = find_entry(state.key, oldest.index, newest, 'after', must_leave - 1)
    at = math.max(at, last.time + limit.period)
  end
  return math.max(at - now, 0)
end

function log.status(state, limit)
  local newest = state.newest
  if not newest then
    return limit.quota, 0
  end
  local remaining = limit.quota - (newest.after - state.oldest.before)
  return newest.time > now and 0 or math.max(remaining, 0), newest.time + limit.period - now
end

function log.take(state, limit, cost, at)
  local before = state.newest and state.newest.after or 0
  local entry = {index = state.length, time = at, before = before, after = before + cost}
  local oldest = state.oldest or entry
  redis.call('RPUSH', state.key, encode_entry(entry))
  redis.call('EXPIRE', state.key, ttl(at + limit.period - now))
  local expired = oldest.index
  if expired > 0 then
    redis.call('LTRIM', state.key, int(expired), '-1')
  end
  state.length = state.length + 1 - expired
  oldest.index, entry.index = 0, state.length - 1
  state.oldest, state.newest = oldest, entry
end

function log.refund(state, _, cost)
  local oldest, newest = state.oldest, state.newest
  if not newest then
    return
  end
  local total = newest.after - cost
  if total <= oldest.before then
    redis.call('UNLINK', state.key)
    state.length, state.oldest, state.newest = 0, nil, nil
    return
  end
  newest = find_entry(state.key, oldest.index, newest, 'after', total - 1)
  newest.after = total
  redis.call('LSET', state.key, int(newest.index), encode_entry(newest))
  redis.call('LTRIM', state.key, '0', int(newest.index))
  state.length, state.newest = newest.index + 1, newest
end

function log.encode(state)
  return state.newest and encode_entry(state.newest) or ''
end
