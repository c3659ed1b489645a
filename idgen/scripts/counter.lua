-- A sequence's next number, or nil if it has none.
local function read_counter(key)
  local text = redis.call('GET', key)
  if not text then
    return nil
  end
  if not string.match(text, '^%d+$') then
    error('WRONGTYPE the counter is not a whole number')
  end
  return tonumber(text)
end
