-- Gives WAIT a write to wait for. From Redis 7.2 on it covers only the connection's
-- own writes, and a repeat that finds its work done makes none.
--
-- KEYS: a key that is used for nothing else
-- Reply: 1

-- A full Redis lets a script go on once it has begun to write.
redis.call('DEL', KEYS[1])
redis.call('SET', KEYS[1], '')
return redis.call('DEL', KEYS[1])
