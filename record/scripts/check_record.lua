-- Compares a record with its entries and its deadline.
--
-- KEYS   the shard's, the record
-- ARGV   the shard's, ID
-- Reply  {problem, ...}; 'gone' if it has been deleted or has expired; or an obstacle
--include unique.lua

local key, id = KEYS[SHARD_KEYS + 1], ARGV[2]

local blocked = obstacle()
if blocked then
  return blocked
end

local listed = redis.call('HGET', LEDGER, id)
if not listed or has_expired(id) then
  return 'gone'
elseif redis.call('HEXISTS', key, '_version') == 0 then
  return {'vanished'}
end

local problems, reported = {}, {}

local function report(name, problem)
  if not reported[name] then
    reported[name], problems[#problems + 1] = true, problem
  end
end

-- An index that is being filled in or dropped is not yet meant to agree.
local function report_mismatch(entry)
  local name = first_word(entry)
  if index_named[name] and redis.call('HEXISTS', STATE, 'unready:' .. name) == 0 then
    report(name, 'mismatch ' .. name)
  end
end

local entries = entries_of(key, id, {}, report)
check_unique(id, entries, report)
local added, removed = difference(listed, entries)
for _, differing in ipairs({added, removed}) do
  for _, entry in ipairs(differing) do
    report_mismatch(entry)
  end
end
for _, entry in ipairs(entries) do
  if not redis.call('ZSCORE', INDEX, entry) then
    report_mismatch(entry)
  end
end
if (redis.call('PTTL', key) < 0) ~= (not redis.call('ZSCORE', DEADLINES, id)) then
  report('', 'expiry')
end
return problems
