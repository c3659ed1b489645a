--include pool.lua

local KINDS = {{'ticket', TICKETS}, {'match', MATCHES}, {'player', PLAYERS}}

-- For a call that has found nothing to do. Returns the error KIND if the pool knows an ID,
-- but not as the kind that was wanted.
local function wrong_kind(id, wanted)
  local found
  for _, kind in ipairs(KINDS) do
    local name, hash = unpack(kind)
    if redis.call('HGET', hash, id) then
      if name == wanted then
        return nil
      end
      found = name
    end
  end
  return found and redis.error_reply('KIND a ' .. found .. "'s ID was given in place of a " .. wanted .. "'s")
end
