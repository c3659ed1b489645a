--include shard.lua

-- A job goes over a shard in steps. Its progress is in STATE, so any process can take it
-- further, and a failover undoes the progress with the work.
--
--   phase            'index':   each entry is listed in the ledger
--                    'ledger':  each record in the ledger gets its " <ID>" entry
--                    'records': each record's entries and deadline are made from its hash
--   cursor           where the phase has got to
--   serial           counts the starts of a phase
--   unready:<index>  refuses queries: 'filling', or the refusal that the last job met
--   lost             refuses all but the job
--
-- A repair runs all three phases. A change of indexes needs only the last.
local function enter(phase)
  redis.call('HSET', STATE, 'phase', phase, 'cursor', '')
  redis.call('HINCRBY', STATE, 'serial', '1')
end

local function unready_indexes()
  local found, state = {}, redis.call('HGETALL', STATE)
  for i = 1, #state, 2 do
    if string.sub(state[i], 1, 8) == 'unready:' then
      found[state[i]] = state[i + 1]
    end
  end
  return found
end

-- The state of the first of the caller's indexes that is unready. Another program's are its own affair.
local function wanted_unready()
  for name in string.gmatch(wanted_settings, '\nindex:([^ ]+)') do
    local state = redis.call('HGET', STATE, 'unready:' .. name)
    if state then
      return state
    end
  end
end

local function enter_records()
  for field in pairs(unready_indexes()) do
    redis.call('HSET', STATE, field, 'filling')
  end
  enter('records')
end

-- Whether a repair has yet to reach its last phase.
local function is_relisting()
  local phase = redis.call('HGET', STATE, 'phase')
  return phase and phase ~= 'records'
end

local function revisit_records()
  if not is_relisting() then
    enter_records()
  end
end
