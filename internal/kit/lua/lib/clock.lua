-- Redis's clock in microseconds since 1970, exact in a double until 2255.
local function clock_us()
  local time = redis.call('TIME')
  return time[1] * 1000000 + time[2]
end
