--include int.lua

-- Whole numbers of up to 20 digits, as decimal text: Lua's own are exact only to 2^53.
local BASE = 1000000000
local MAX_INT64 = '9223372036854775807'

local function is_whole_number(text)
  return #text <= 20 and string.find(text, '^%-?%d+$')
end

-- Returns high and low, both with the number's sign, such that it is high * BASE + low.
local function split(text)
  local sign, digits = string.match(text, '^(%-?)(%d+)$')
  local high, low = tonumber(string.sub(digits, 1, -10)) or 0, tonumber(string.sub(digits, -9))
  if sign == '-' then
    return -high, -low
  end
  return high, low
end

local function less(a, b)
  if #a < 16 and #b < 16 then
    return tonumber(a) < tonumber(b)
  end
  local a_high, a_low = split(a)
  local b_high, b_low = split(b)
  return a_high < b_high or a_high == b_high and a_low < b_low
end

local function sum(a, b)
  local a_high, a_low = split(a)
  local b_high, b_low = split(b)
  local high, low, sign = a_high + b_high, a_low + b_low, ''
  if high * BASE + low < 0 then
    high, low, sign = -high, -low, '-'
  end
  local carry = math.floor(low / BASE)
  high, low = high + carry, low - carry * BASE
  return sign .. (high > 0 and string.format('%d%09d', high, low) or int(low))
end

-- Returns the version that follows one, or nil if there is none.
local function next_version(version)
  return less(version, MAX_INT64) and sum(version, '1') or nil
end
