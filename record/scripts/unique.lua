--include entry.lua
--include ledger.lua

-- An entry without its ID and its last space, when all the index's fields are zero.
local function zero_claim(index)
  if not index.zero_claim then
    local words = {index.name}
    for i, field in ipairs(index) do
      words[i + 1] = field.word == list_words and '' or field.word(field.zero)
    end
    index.zero_claim = table.concat(words, ' ')
  end
  return index.zero_claim
end

-- Tells refuse of each entry that a unique index already has for another live record.
-- Returns the IDs of expired records that had one, if any.
local function check_unique(id, entries, refuse)
  local expired
  for i = 1, #entries do
    local index = index_named[first_word(entries[i])]
    local claim = index and index.unique and string.sub(entries[i], 1, -#id - 2)
    if claim and claim ~= zero_claim(index) then
      for _, entry in ipairs(redis.call('ZRANGEBYLEX', INDEX, '[' .. claim .. ' ', '(' .. claim .. '!', 'LIMIT', '0', '2')) do
        local holder = id_of(entry)
        if holder ~= id and has_expired(holder) then
          expired = expired or {}
          expired[#expired + 1] = holder
        elseif holder ~= id then
          refuse(index.name, table.concat({'taken', index.name, id, holder}, ' '))
        end
      end
    end
  end
  return expired
end
