-- A season's place in its series. A plain board has none, and builds none of this.
--include settings.lua
--include int.lua

local season
if KEYS[14] then
  local series, due, kept, due_copy = KEYS[14], KEYS[15], KEYS[16], KEYS[17]
  local id, start, seal, schedule = string.match(ARGV[4], '^(%S+) (%S+) (%S+) (.+)$')
  season = {seal = seal + 0}

  -- The stored schedule, if it is not the handle's.
  function season.other_schedule()
    local stored = call('HGET', series, 'schedule')
    return stored ~= schedule and stored
  end

  -- Whether a season that has no board went at the end of its retention; see season.remove.
  function season.is_removed()
    local since, latest, named = unpack(call('HMGET', series, 'since', 'removed', 'removed:' .. id))
    return (named or latest and tonumber(start) <= tonumber(latest) and season.seal >= tonumber(since))
      and not call('ZSCORE', due, id) and not call('ZSCORE', kept, id)
  end

  -- Whether a season that has no board, and was not removed, is truly empty: Redis has
  -- watched the series since before the season began, and has never had a board for it.
  function season.is_unplayed()
    local since = call('HGET', series, 'since')
    return since and tonumber(since) <= tonumber(start)
      and not call('ZSCORE', due, id) and not call('ZSCORE', kept, id)
  end

  -- Puts the season in line to be handed over, unless it has been already.
  function season.list(sealed, now)
    if not call('ZSCORE', kept, id) then
      -- A seal by hand has no time of its own, and sealing again must not lose a place in line.
      local time = int(sealed > 0 and sealed or math.min(now, season.seal))
      call('ZADD', due, 'LT', time, id)
      call('ZADD', due_copy, 'LT', time, id)
      call('HSETNX', series, 'since', int(now))
      call('HSETNX', series, 'schedule', schedule)
    end
  end

  function season.confirm(ended)
    if call('ZSCORE', due, id) then
      call('ZADD', kept, ended, id)
      call('ZREM', due, id)
      call('ZREM', due_copy, id)
    end
  end

  -- The series goes with its last season, but for its record of those removed.
  function season.delete()
    call('UNLINK', unpack(KEYS, 1, 13))
    call('ZREM', due, id)
    call('ZREM', due_copy, id)
    call('ZREM', kept, id)
    if call('EXISTS', due, due_copy, kept) == 0 then
      call('HDEL', series, 'schedule')
      if call('HLEN', series) == 1 then
        call('HDEL', series, 'since')
      end
    end
  end

  -- Deletes a confirmed season for good. One time, the start of the latest, stands for all
  -- the removed seasons that Redis has watched. One from before that is named, since an
  -- earlier one may yet be rebuilt and have to be handed over.
  function season.remove()
    if call('ZREM', kept, id) == 0 then
      return
    end
    local since, latest = unpack(call('HMGET', series, 'since', 'removed'))
    if not since or season.seal < tonumber(since) then
      call('HSET', series, 'removed:' .. id, '1')
    elseif tonumber(start) > tonumber(latest or -1) then
      call('HSET', series, 'removed', start)
    end
    season.delete()
  end
end
