-- What the general scripts share: their arguments, and the reading and writing of a lock.
--
-- KEYS, for each call: state; queue and deadlines, if the script uses them; holders,
--       if the limit is above 1
-- ARGV: limit, owner, prefix of the inboxes' channels, lease, life of a place in the
--       queue; then for each call: token, argument
--include common.lua

local SHARED_ARGS = 5

local limit, owner, inbox_prefix = tonumber(ARGV[1]), ARGV[2], ARGV[3]
local lease_end, place_end = now + tonumber(ARGV[4]), now + tonumber(ARGV[5])

local shared = limit > 1
local calls = (#ARGV - SHARED_ARGS) / 2
local keys_per_call = #KEYS / calls

-- A time that has passed is 0, so that the rest need not compare.
local function pending(time)
  time = tonumber(time)
  return time > now and time or 0
end

local function has_waiters(at)
  return keys_per_call > 2 and redis.call('ZCOUNT', KEYS[at + 2], int(now + 1), '+inf') > 0
end

-- Returns the lock whose keys start at KEYS[at], or nil and why it cannot be used.
local function parse_lock(at, state)
  local lock = {
    at = at,
    fence = 0,
    held_until = 0,   -- no lease lasts longer
    queued_until = 0, -- nor any place or tombstone: while 0, their keys are not read
    holder = '',      -- unused if shared
    changed = false,
    grants = false,   -- hand-overs to announce
  }
  if not state then
    return lock
  end
  local fence, stored_limit, held_until, queued_until, holder = string.match(state, '^(%d+) (%d+) (%d+) (%d+) (.*)$')
  if not fence then
    return nil, 'WRONGTYPE the value is not the state of a lock'
  end
  lock.fence = tonumber(fence)
  lock.held_until = pending(held_until)
  lock.queued_until = pending(queued_until)
  if lock.held_until > 0 then
    lock.holder = holder
  end
  if tonumber(stored_limit) ~= limit and (lock.held_until > 0 or has_waiters(at)) then
    return nil, 'LIMIT ' .. stored_limit
  end
  return lock
end

local function save_lock(lock)
  local numbers = string.format('%d %d %d %d ', lock.fence, limit, lock.held_until, lock.queued_until)
  local last_use = math.max(now, lock.held_until, lock.queued_until)
  redis.call('SET', KEYS[lock.at], numbers .. lock.holder, 'PX', ms_until(last_use + FENCE_RETENTION))
  if lock.grants then
    for _, grant in ipairs(lock.grants) do
      -- Waiters also ask, so a refusal to publish must not fail the call.
      redis.pcall('PUBLISH', grant.channel, grant.message)
    end
  end
end

-- Returns the replies of a script to each call.
--
-- script.run(lock, id, argument) answers one call.
-- script.read is GET or GETEX. The latter counts as a write, after which a server
--   that is out of memory lets the script go on.
local function each_call(script)
  return answer_each(calls, function(i)
    local key_at, arg_at = (i - 1) * keys_per_call + 1, SHARED_ARGS + i * 2 - 1
    local token, argument = ARGV[arg_at], ARGV[arg_at + 1]
    local lock, refusal = parse_lock(key_at, redis.call(script.read, KEYS[key_at]))
    if not lock then
      return redis.error_reply(refusal)
    end
    local reply = script.run(lock, token .. owner, argument)
    if lock.changed then
      save_lock(lock)
    end
    return reply
  end)
end
