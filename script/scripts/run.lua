-- Runs a user's script for each call. Calls are merged.
--
-- KEYS   for each call: the user's keys, then its receipt if there is a window. A call
--        that would have no key has one all the same, by which it is routed
-- ARGV   the number of the user's keys; the window in milliseconds, or 0 for calls without
--        an ID; the first and last lines of the user's source in this text. Then for each
--        call: the fingerprint of its arguments, their number, the arguments
-- Reply  for each call: the fingerprint and the answer (see answer.lua) in one string, which
--        is also its receipt. An error means that the call has had no effect, and is never the user's
--
-- The user's source comes first, so that it sees no local of ours. Nothing after it closes
-- a long bracket, so that one which it leaves open is a syntax error.
local user_script = assert(function(KEYS, ARGV, refuse, now_ms, int)
--source
end)
--include answer.lua
--include clock.lua

local KEY_COUNT, WINDOW = tonumber(ARGV[1]), ARGV[2]
local FIRST_CALL = 5

local function refuse(code)
  if type(code) ~= 'string' or code == '' or #code > MAX_CODE then
    error('refuse takes a string of 1 to ' .. MAX_CODE .. ' bytes', 0)
  end
  error(verdict('r', #code, code))
end

local function user_int(value)
  local text = checked_int(value)
  if type(value) == 'string' and math.abs(tonumber(value)) >= 2 ^ 53 then
    error(value .. ' could lose digits as a Lua number; pass it on as the string that it is', 0)
  end
  return text
end

-- Redis stops the clock of its keys for the length of a run, and so does this.
local clock = {}
local function now_ms()
  clock.ms = clock.ms or math.floor(clock_us() / 1000)
  return clock.ms
end

-- What a user's script sets would last for the run, and so reach its receipt and later calls.
local function restore_settings()
  if redis.REPL_ALL then -- miniredis replicates nothing, and its setresp changes the connection
    redis.set_repl(redis.REPL_ALL)
    redis.setresp(2)
  end
end

-- Answers the call whose keys start at k and whose own arguments go from first to last.
local function run(k, first, last, max_reply)
  local keys, args = {unpack(KEYS, k, k + KEY_COUNT - 1)}, {unpack(ARGV, first, last)}
  local answer = answer_of(function()
    return encode(user_script(keys, args, refuse, now_ms, user_int), max_reply, max_reply, 0)
  end)
  restore_settings()
  return answer
end

-- Set once a user's script has selected another database, from which no way leads back.
local left_database = false

-- The receipt is begun before the user's script. A server that is full or has been demoted
-- refuses only the first write of a run, so it refuses this one or none.
local function run_with_receipt(k, fingerprint, first, last)
  if left_database then
    return {err = 'TRYAGAIN an earlier call of this run left the database'}
  end
  local key = KEYS[k + KEY_COUNT]
  local found = redis.pcall('SET', key, fingerprint, 'NX', 'GET', 'PX', WINDOW)
  if type(found) == 'table' and string.find(found.err, '^OOM') then
    return redis.pcall('GET', key) or found
  end
  if found then
    return found
  end
  local receipt = fingerprint .. run(k, first, last, MAX_STORED_REPLY)
  left_database = not redis.call('SET', key, receipt, 'XX', 'PX', WINDOW)
  return left_database and fingerprint or receipt
end

-- A failure that reads like the server's refusal to write is believed only if the server
-- refuses a write of ours too, which proves that the run has written nothing.
local function run_without_receipt(k, first, last)
  local answer = run(k, first, last, MAX_REPLY)
  local code = string.match(answer, '^e%d+:(%u+) ')
  if code == 'OOM' or code == 'READONLY' or code == 'MISCONF' or code == 'NOREPLICAS' then
    local refusal = redis.pcall('SET', KEYS[k], '', 'NX', 'XX') -- which can never take effect
    if type(refusal) == 'table' and string.match(refusal.err, '^%u+') == code then
      return refusal
    end
  end
  return answer
end

local replies, k, a = {}, 1, FIRST_CALL
while a <= #ARGV do
  local first, last = a + 2, a + 1 + tonumber(ARGV[a + 1])
  if WINDOW == '0' then
    replies[#replies + 1] = run_without_receipt(k, first, last)
    k = k + math.max(KEY_COUNT, 1)
  else
    replies[#replies + 1] = run_with_receipt(k, ARGV[a], first, last)
    k = k + KEY_COUNT + 1
  end
  a = last + 1
end
return replies
