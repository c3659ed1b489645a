-- Messages whose time has not come. Each is an entry of delayed that begins with
-- rr.due, and the schedule is an index of those.
--include bytes.lua
--include loss.lua
local DELAY_PAGE = 128

local function put_on_schedule(id, due)
  -- Padded, so that messages due together keep their order.
  local ms, sequence = string.match(id, '^(%d+)-(%d+)$')
  redis.call('ZADD', schedule, due, ms .. '-' .. string.rep('0', 9 - #sequence) .. sequence)
end

local function add_delayed(due, ...)
  put_on_schedule(redis.call('XADD', delayed, '*', 'rr.due', due, ...), due)
end

local function promote_delayed(now)
  local missing, bytes = false, 0
  for _, member in ipairs(redis.call('ZRANGEBYSCORE', schedule, '-inf', int(now), 'LIMIT', 0, DELAY_PAGE)) do
    local id = string.gsub(member, '%-0*(%d)', '-%1')
    local entry = redis.call('XRANGE', delayed, id, id)[1]
    if entry then
      redis.call('XADD', entries, '*', unpack(entry[2], 3))
      redis.call('XDEL', delayed, id)
      wake_idle()
      bytes = bytes + size_of(entry[2])
    else
      missing = true
    end
    redis.call('ZREM', schedule, member)
    if bytes >= MOST_BYTES then
      break
    end
  end
  if missing then
    lose_messages('delayed')
  end
end

-- Builds a lost schedule again, a page each time it is called.
local function reschedule()
  if not rescheduling then
    if redis.call('XLEN', delayed) <= redis.call('ZCARD', schedule) then
      return
    end
    notify('schedule')
  end
  local page, ended = read_range(delayed, rescheduling or '-', '+', DELAY_PAGE, MOST_BYTES)
  for _, entry in ipairs(page) do
    put_on_schedule(entry[1], entry[2][2])
  end
  rescheduling = not ended and '(' .. page[#page][1]
  if rescheduling then
    redis.call('HSET', meta, 'rescheduling', rescheduling)
  else
    redis.call('HDEL', meta, 'rescheduling')
  end
end
