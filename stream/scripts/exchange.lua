-- One turn of a worker on a partition: it reports what its handlers did, shows that
-- it is alive, and takes more work.
--
-- KEYS: the group's
-- ARGV: the worker's, then those named below, then the reports: the number of finished
--       entries, their IDs, and four for each other report:
--         'begin', ID, record, ''  |  'retry', ID, record, delay in µs  |  'dead', ID, attempts, error
-- Reply: the results named below, in that order
--include dead.lua
--include heartbeat.lua
--include repair.lua
--include reports.lua
--include take.lua
local sequence = tonumber(ARGV[10]) -- the request's number, which only rises
local start = ARGV[11] -- where a new group starts, in ms, or ''
local lease_action = ARGV[12] -- 'acquire' | 'hold' | 'release'
local active = ARGV[13] -- '1' if the worker takes work
local beat = ARGV[14] == '1' -- this is a heartbeat
local from = ARGV[15] -- where to go on re-reading pending entries, or ''
local seek_abandoned = ARGV[16] == '1' -- look for dead workers' entries
local limit = tonumber(ARGV[17]) -- the most entries to take,
local most_retries = tonumber(ARGV[18]) -- of which retries,
local most_new = tonumber(ARGV[19]) -- and new ones
local reports_term = ARGV[20] -- the term that the reports belong to
local answered = tonumber(ARGV[21]) -- the number of the last request that was
local REPORTS = 22

local term -- see group.lua
local owns -- the worker may work the partition
local live_members = {} -- on an ordered group's heartbeat, those that take work
local held = {} -- on a heartbeat, every entry that was the worker's before it took more
local refused = {} -- reported entries that were not the worker's
local vanished = vanished -- unfinished entries that someone has removed from the stream
local crashed = crashed -- entries that became dead letters by crashing
local lost_keys = {} -- on a heartbeat, notices; see loss.lua
local cursor = '' -- where to go on re-reading, or '' at the end
local more, claim = false, seek_abandoned -- there may be more new entries; more abandoned ones
local next_due = -1 -- microseconds until a retry or a delayed message is due
local last_id = '' -- what a blocking read should wait after
local again = again -- {ID, values, record, 1 if its retry is not due yet} for each entry delivered before
local fresh = {} -- {ID, values} for each new entry

local function join()
  local stored, waiting = registration()
  if stored and stored ~= 'unused' and stored ~= mode then
    return redis.error_reply('SETTING WorkerConfig.Ordered is ' .. tostring(ordered) .. ', but the group is ' .. stored)
  end
  -- A delayed request could take entries that the worker would never hear of.
  local _, latest = parse_member(redis.call('HGET', members, consumer))
  if sequence <= latest then
    return redis.error_reply('STALE a later request has overtaken this one')
  end
  -- After a failover, the worker's reports could be about other entries with the same
  -- IDs, or finish a message ahead of the earlier ones of its key.
  if latest > 0 and latest < answered then
    return redis.error_reply('BEHIND Redis has lost some of the latest requests')
  end
  allow_when_full()
  ensure_group(start, stored, waiting)
  if stored ~= mode then
    register(mode)
  end
  store_settings()
  note_entries_exist()
  set_member(consumer, sequence, active)
end

local function active_members()
  local names, all = {}, redis.call('HGETALL', members)
  for i = 1, #all, 2 do
    local ends, _, takes_work = parse_member(all[i + 1])
    if takes_work and ends > now_ms then
      names[#names + 1] = all[i]
    end
  end
  return names
end

-- The lease lasts as long as its owner's membership. Only 'acquire' takes it, so a
-- worker that has lost it for a while always finds out.
local function has_lease()
  local holder = redis.call('GET', owner)
  if holder == consumer then
    return true
  end
  if holder and redis.call('HEXISTS', members, holder) == 0 then
    set_member(holder, 0, '1') -- the members have been lost, and it may well be alive
  end
  if lease_action ~= 'acquire' or holder and parse_member(redis.call('HGET', members, holder)) > now_ms then
    return false
  end
  redis.call('SET', owner, consumer)
  end_term()
  return true
end

-- A term is named after the request that began it, so no name returns, even after
-- Redis has lost its data.
local function current_term()
  local name = redis.call('HGET', meta, term_field)
  if not name then
    name = consumer .. ' ' .. int(sequence)
    redis.call('HSET', meta, term_field, name)
  end
  return name
end

local function check_for_losses()
  if beat then
    check_messages()
    check_dead()
  end
  if beat or rescheduling then
    reschedule()
  end
end

local function fetch()
  if from ~= '' then
    cursor = reread(from)
  end
  if cursor == '' and limit > 0 then
    promote_delayed(now)
    claim = claim and claim_abandoned(limit)
    take_retries(math.min(limit - #again, most_retries))
    fresh, more = take_new(math.min(limit - #again, most_new))
    last_id = more and '' or ask_to_be_woken()
  end
  next_due = time_to_next_due()
end

-- Keeps Redis's list of consumers, which Stats counts, in step with the workers.
local function update_consumers()
  if beat and active == '1' then
    redis.call('XGROUP', 'CREATECONSUMER', entries, group, consumer)
  elseif active == '0' and lease_action == 'release' and #redis.call('XPENDING', entries, group, '-', '+', 1, consumer) == 0 then
    redis.call('XGROUP', 'DELCONSUMER', entries, group, consumer)
  end
end

local refusal = join()
if refusal then
  return refusal
end
check_for_losses()
owns = not ordered or has_lease()
term = current_term()
if owns and term == reports_term then
  refused = apply_reports(REPORTS)
end
if owns and lease_action == 'release' then
  owns = not release()
elseif owns then
  held = beat and heartbeat() or held
  fetch()
end
update_consumers()
if repinned then
  register(mode)
end
if beat then
  live_members, lost_keys = ordered and active_members() or live_members, notices()
end

return {
  term, owns and 1 or 0, live_members, held, refused, vanished, crashed, lost_keys,
  cursor, more and 1 or 0, claim and 1 or 0, next_due, last_id, again, fresh,
}
