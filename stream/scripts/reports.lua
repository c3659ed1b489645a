-- The part of exchange.lua that deals with the entries a worker holds.
--include dead.lua
--include worker.lua

-- An unordered retry leaves the pending list, so that XAUTOCLAIM neither cuts its
-- backoff short nor wades through it. An ordered one must keep its place there.
local function retry(id, delay)
  pin(id, now + delay)
  repinned = true
  if ordered then
    return
  end
  redis.call('XACK', entries, group, id)
  if delay == 0 then
    wake_idle()
  end
end

local function give_up(id, attempt_count, reason)
  local values = read_values(id)
  if not values then
    return report_vanished(id)
  end
  write_dead_letter(id, values, attempt_count, reason)
  forget({id})
end

-- Applies the reports that begin at ARGV[at], and returns the entries that were not the
-- worker's. Success counts whoever had the entry.
local function apply_reports(at)
  local refused, last_finished = {}, at + ARGV[at]
  if last_finished > at then
    forget({unpack(ARGV, at + 1, last_finished)})
  end
  for i = last_finished + 1, #ARGV, 4 do
    local verb, id, state, detail = unpack(ARGV, i, i + 3)
    if #redis.call('XPENDING', entries, group, id, id, 1, consumer) == 0 then
      refused[#refused + 1] = id
    elseif verb == 'dead' then
      give_up(id, state, detail)
    else
      if state ~= '' then
        redis.call('HSET', attempts, id, state)
      end
      if verb == 'retry' then
        retry(id, tonumber(detail))
      end
    end
  end
  return refused
end

-- Hands back a page of the worker's entries at no cost, and returns true if that
-- was the last.
local function release()
  local pending = redis.call('XPENDING', entries, group, '-', '+', PAGE, consumer)
  for _, item in ipairs(pending) do
    local id = item[1]
    write_record(id, read_record(id))
    if not ordered then
      retry(id, 0)
    elseif #redis.call('XCLAIM', entries, group, HANDED_BACK, 0, id, 'JUSTID') == 0 then
      report_vanished(id)
    end
  end
  if #pending == PAGE then
    return false
  end
  if ordered then
    redis.call('DEL', owner)
    wake_all()
  end
  return true
end
