--include job.lua

-- Returns the caller's settings that the shard lacks, or nil and the refusal of one that differs.
local function new_settings()
  local stored, new = {}, {}
  for line in lines(settings) do
    stored[first_word(line)] = line
  end
  for line in lines(wanted_settings) do
    local other = stored[first_word(line)]
    if not other then
      new[#new + 1] = line
    elseif other ~= line then
      return nil, 'differs ' .. other
    end
  end
  return new
end

-- Stores new settings, and makes whichever of the shard's keys are missing.
local function add_settings(new)
  local all = {settings or nil}
  for _, line in ipairs(new) do
    all[#all + 1] = line
  end
  redis.call('HSET', STATE, 'settings', table.concat(all, '\n'))
  redis.call('ZADD', INDEX, '0', '')
  redis.call('HSET', LEDGER, '', '')
  redis.call('ZADD', DEADLINES, '+inf', '')
  if redis.call('HLEN', LEDGER) == 1 then
    return
  end
  for _, line in ipairs(new) do
    local name = string.match(line, '^index:([^ ]+)')
    if name then
      redis.call('HSET', STATE, 'unready:' .. name, 'filling')
    end
  end
  revisit_records()
end
