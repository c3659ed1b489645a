-- A whole number as text. Lua's own conversion keeps only 14 digits, and some
-- servers hand a large number to a command as 1e+8.
local function int(number)
  return string.format('%d', number)
end
