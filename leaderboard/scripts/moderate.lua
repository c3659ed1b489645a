-- Changes one player by hand.
--
-- KEYS, ARGV  as in settings.lua, and then 'ban', 'unban', 'remove' or 'correct', the
--             player, and for 'correct' a score and a tiebreak
-- Reply       for 'correct', the player's rank and record; otherwise nil
--include bans.lua
--include ranking.lua
--include removed.lua

local action, player = ARGV[OWN], ARGV[OWN + 1]
local board, failure = (action == 'correct' and open or open_unless_removed)()
if not board then
  return failure
end

local rebuilding = open_next(board)
if action == 'ban' then
  ban(board, player)
  if rebuilding then
    ban(rebuilding, player)
  end
  return nil
end
if rebuilding then
  -- The source may have been read before this change, and would silently undo it.
  return redis.error_reply('REBUILDING board')
end

local record = call('HGET', board.players, player)
local score, extra, member
if record then
  score, extra, member = parse(record)
end

if action == 'correct' then
  if not record or not call('ZSCORE', board.scores, member) then
    return redis.error_reply('NOTFOUND player')
  end
  local corrected = ARGV[OWN + 3] .. select(2, split(member))
  record = ARGV[OWN + 2] .. ' ' .. (SUMS and '' or extra) .. ' ' .. corrected
  call('ZADD', board.scores, ARGV[OWN + 2], corrected)
  if corrected ~= member then
    call('ZREM', board.scores, member)
  end
  call('HSET', board.players, player, record)
  return {rank_of(board, corrected), record}
end

if action == 'remove' and record then
  call('HDEL', board.players, player)
  call('ZREM', board.scores, member)
  recount(board)
elseif action == 'unban' and call('SREM', board.bans, player) == 1 then
  if record then
    call('ZADD', board.scores, score, member)
    trim(board)
  end
  set(board, 'banned', call('EXISTS', board.bans) == 1 and '1')
  recount(board)
end
