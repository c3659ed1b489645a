-- The commonest call, at the least cost: a take from one bucket whose capacity in
-- ticks is exact in a double. decide.lua does the same, and everything else.
--
-- KEYS   each call's bucket
-- ARGV   one for each call: "cost capacity ticks", the first two in ticks and the
--        last the ticks in a microsecond
-- Reply  for each call, the ticks until its bucket is full: negative if the call
--        was refused, and 0 if nothing was charged and decide.lua must answer
--include clock.lua
--include storage.lua
local now = clock_us()

-- Calls that share a bucket share its index: one read, one debt and one write.
local function index_buckets(call_keys)
  local keys, indexes, count = {}, {}, 0
  for i = 1, #call_keys do
    local key = call_keys[i]
    if not indexes[key] then
      count = count + 1
      keys[count], indexes[key] = key, count
    end
  end
  return keys, indexes
end

-- Returns the ticks until a stored bucket is full.
local function debt_of(text, per_microsecond)
  local full_at, ticks = decode_bucket(text)
  if not (full_at and ticks) then
    return math.huge
  end
  return full_at >= now and (full_at - now) * per_microsecond + ticks or 0
end

-- Returns the replies, the buckets' debts, and the ticks of those that were charged.
local function charge(call_keys, call_texts, indexes, stored)
  local replies, debts, charged = {}, {}, {}
  local text, cost, capacity, per_microsecond
  for i = 1, #call_keys do
    if call_texts[i] ~= text then
      text = call_texts[i]
      cost, capacity, per_microsecond = string.match(text, '(%d+) (%d+) (%d+)')
      cost, capacity, per_microsecond = tonumber(cost), tonumber(capacity), tonumber(per_microsecond)
    end
    local index = indexes[call_keys[i]]
    local debt = debts[index] or stored[index] and debt_of(stored[index], per_microsecond) or 0
    if debt + cost <= capacity then
      debt = debt + cost
      replies[i], charged[index] = debt, per_microsecond
    else
      replies[i] = debt < 2 ^ 53 and -debt or 0
    end
    debts[index] = debt
  end
  return replies, debts, charged
end

local keys, indexes = index_buckets(KEYS)
local stored = redis.call('MGET', unpack(keys))
local replies, debts, charged = charge(KEYS, ARGV, indexes, stored)

for index, per_microsecond in pairs(charged) do
  local key, ticks = keys[index], debts[index] % per_microsecond
  local time = (debts[index] - ticks) / per_microsecond
  local value = encode_bucket(now + time, ticks)
  if stored[index] then
    redis.call('SET', key, value, 'EX', ttl(time))
  elseif not redis.call('SET', key, value, 'EX', ttl(time), 'NX') then
    -- MGET read it as missing because it is of another type.
    for i = 1, #KEYS do
      if KEYS[i] == key then
        replies[i] = 0
      end
    end
  end
end
return replies
