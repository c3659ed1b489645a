-- Answers merged calls: returns {answer(1), ..., answer(count)}. A call that raises an
-- error fails alone, and gets if_failed or else that error.
local function answer_each(count, answer, if_failed)
  local replies = {}
  for i = 1, count do
    local ok, reply = pcall(answer, i)
    if not ok then
      reply = if_failed or redis.error_reply(type(reply) == 'table' and reply.err or tostring(reply))
    end
    replies[i] = reply
  end
  return replies
end
