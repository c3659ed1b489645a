--include clock.lua
--include int.lua
--include merged.lua

-- A request's record is one hash, so that eviction takes all of it or none.
--
--   fingerprint  a digest of what was asked
--   owner        the token of the call that runs the function, or that stored the answer
--   until        when the owner's lease ends, in milliseconds since 1970
--   answer       what every repeat gets; a record that has one has no lease
--   ended        the tokens of the last calls that gave up, joined
--
-- A verdict is {'yours'}, {'answered', answer}, {'in flight'} or {'mismatch'}.

local now = math.floor(clock_us() / 1000)

local function open(key)
  local fields = redis.call('HMGET', key, 'fingerprint', 'owner', 'until', 'answer', 'ended')
  return {
    key = key,
    fingerprint = fields[1],
    owner = fields[2],
    leased = fields[3] and tonumber(fields[3]) > now,
    answer = fields[4],
    ended = fields[5] or '',
  }
end

-- Returns the verdict that keeps a call from the record, or nothing.
local function obstacle(record, token, fingerprint)
  if record.fingerprint and record.fingerprint ~= fingerprint then
    return {'mismatch'}
  elseif record.answer then
    return {'answered', record.answer}
  elseif record.leased and record.owner ~= token then
    return {'in flight'}
  end
end

local function has_ended(record, token)
  return string.find(record.ended, token, 1, true)
end

-- Answers each call of a merged run. ARGV holds a number of shared arguments, and
-- then the same number for each key.
local function each_record(shared, width, answer)
  return answer_each(#KEYS, function(i)
    local before = shared + (i - 1) * width
    return answer(open(KEYS[i]), unpack(ARGV, before + 1, before + width))
  end)
end
