-- Turns whatever a user's script returns or raises into one string, its answer. So the first
-- caller and a repeat read the same bytes, and nothing of the user's becomes an error reply.
--
-- An answer is a letter, a number, a colon and what they announce:
--   n0:              nil
--   i<number>:       a whole number
--   s<length>:text   a string
--   l<count>:items   a list of these four
--   r<length>:code   a refusal
--   e<line>:message  a failure, at that line of the user's source or else at 0
--   b<limit>:        a reply of more bytes than the limit
--include int.lua

local MAX_STORED_REPLY = 64 * 1024
local MAX_REPLY = 4 * 1024 * 1024
local MAX_DEPTH = 32
local MAX_CODE = 256
local MAX_MESSAGE = 1024

-- An answer that is raised is a table with this key, which the user's script cannot forge.
local VERDICT = {}

local function verdict(letter, number, text)
  return {[VERDICT] = letter .. number .. ':' .. text}
end

local function checked_int(value)
  local number = tonumber(value or false)
  if not (number and number >= -2 ^ 63 and number < 2 ^ 63) then
    error(tostring(value) .. ' is not a number that fits in 64 bits', 0)
  end
  return int(number)
end

-- miniredis puts all that table.concat joins on a stack of a few thousand.
local function join(parts)
  local pieces = {}
  for from = 1, #parts, 1000 do
    pieces[#pieces + 1] = table.concat(parts, '', from, math.min(from + 999, #parts))
  end
  return #pieces > 1 and join(pieces) or pieces[1] or ''
end

local function has_names(value)
  for key in pairs(value) do
    if type(key) ~= 'number' then
      return true
    end
  end
  return false
end

local encode

local function encode_table(value, room, limit, depth)
  if value.err then
    error(value, 0)
  elseif type(value.ok) == 'string' then
    return encode(value.ok, room, limit, depth)
  elseif value[1] == nil and has_names(value) then
    error('the reply has a table that is not a list', 0)
  elseif depth == MAX_DEPTH then
    error('the reply has lists nested more than ' .. MAX_DEPTH .. ' deep', 0)
  end
  local items = {}
  for i, item in ipairs(value) do
    items[i] = encode(item, room, limit, depth + 1)
    room = room - #items[i]
  end
  return 'l' .. #items .. ':' .. join(items)
end

-- Converts a value by Redis's own rules. room is what is left of limit.
function encode(value, room, limit, depth)
  local kind, text = type(value), nil
  if kind == 'number' then
    text = 'i' .. checked_int(value) .. ':'
  elseif kind == 'string' then
    text = 's' .. #value .. ':' .. value
  elseif kind == 'table' then
    text = encode_table(value, room, limit, depth)
  elseif not value or value == cjson.null then
    text = 'n0:'
  elseif value == true then
    text = 'i1:'
  else
    error('the reply has a ' .. kind, 0)
  end
  if #text > room then
    error(verdict('b', limit, ''))
  end
  return text
end

-- Takes off the positions that Lua puts before a message. Returns the rest, and the line of
-- the last one that lies in the user's source.
local function strip_positions(message)
  local first, last, line = tonumber(ARGV[3]), tonumber(ARGV[4]), nil
  while true do
    local chunk, number, rest = string.match(message, '^(%S-):(%d+): ?(.*)')
    if chunk ~= 'user_script' and chunk ~= '' then -- miniredis gives it no name
      return message, line
    end
    message, number = rest, tonumber(number)
    if number >= first and number <= last then
      line = number - first + 1
    end
  end
end

-- Runs where the error was raised. Scripts have no debug library, but error tells the
-- position of any level of the stack.
local function describe(raised)
  if type(raised) == 'table' and rawget(raised, VERDICT) then
    return raised
  end
  local text = type(raised) == 'table' and rawget(raised, 'err') or raised
  if type(text) ~= 'string' and type(text) ~= 'number' then
    text = 'the error is a ' .. type(text)
  end
  local message, line = strip_positions(string.sub(tostring(text), 1, MAX_MESSAGE))
  for level = 1, 8 do
    line = line or select(2, strip_positions(select(2, pcall(error, '', level))))
  end
  return verdict('e', line or 0, message)
end

-- Returns the answer that attempt returns, or one for what it raises.
local function answer_of(attempt)
  local ok, result = xpcall(attempt, describe)
  if ok then
    return result
  end
  -- On a full stack describe fails too.
  return type(result) == 'table' and rawget(result, VERDICT) or 'e0:stack overflow'
end
