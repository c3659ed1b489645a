--include shard.lua

-- An entry is the index's name, a word for each field and the record's ID, with a space
-- between them: "by-level b42 amy". Entries sort as bytes in the order of their values.
-- entry.go makes the same words for a query's bounds.
--
-- Every record also has the entry " <ID>", by which jobs and checks find it.
local MAX_ENTRIES, MAX_VALUE = 1000, 1024

local ZERO = {text = '', number = '0', time = '0001-01-01T00:00:00.000000000Z', list = '[]'}

local function escape_byte(byte)
  return '!' .. string.char(string.byte(byte) + 64)
end

local function text_word(text)
  return #text <= MAX_VALUE and (string.gsub(text, '[%z\1-!]', escape_byte))
end

local function complement(character)
  local byte = string.byte(character)
  return string.char(byte <= 57 and 105 - byte or 187 - byte)
end

-- A letter for the count of digits before the point, and then the digits. A negative number
-- has each of those complemented.
local function number_word(text)
  local sign, whole, fraction = string.match(text, '^(%-?)(%d+)%.?(%d*)$')
  if not sign then
    return text == '+Inf' and '~' or text == '-Inf' and '@'
  end
  local count = #whole
  local word = (count < 26 and string.char(96 + count) or string.format('z%03d', count)) .. whole .. fraction
  if sign == '' or word == 'a0' then
    return word
  end
  return string.gsub(word, '.', complement) .. '~'
end

local function list_words(json)
  local decoded, list = pcall(cjson.decode, json)
  if not decoded or type(list) ~= 'table' or #list > MAX_ENTRIES then
    return nil
  end
  local words, seen = {}, {}
  for _, element in ipairs(list) do
    local word = type(element) == 'string' and text_word(element)
    if not word then
      return nil
    end
    if not seen[word] then
      seen[word], words[#words + 1] = true, word
    end
  end
  return words
end

local WORD = {text = text_word, time = text_word, number = number_word, list = list_words}

-- The stored indexes in order, the same by name, and the fields that they read, as a list and a set.
local indexes, index_named, indexed_fields, is_indexed = {}, {}, {}, {}
local any_unique = false
for name, uniqueness, fields in string.gmatch(settings or '', '\nindex:([^ ]+) (%a+)([^\n]+)') do
  local index = {name = name, unique = uniqueness == 'unique'}
  for kind, field in string.gmatch(fields, ' (%a+):([^ ]+)') do
    index[#index + 1] = {name = field, zero = ZERO[kind], word = WORD[kind]}
    indexed_fields[#indexed_fields + 1], is_indexed[field] = field, true
  end
  indexes[#indexes + 1], index_named[name] = index, index
  any_unique = any_unique or index.unique
end

-- Appends a record's entries in one index, or returns the field that it cannot hold.
local function append_entries(entries, index, id, values)
  local only = #index == 1 and index[1]
  if only and only.word ~= list_words then -- the usual index, made with one new string
    local word = only.word(values[only.name] or only.zero)
    entries[#entries + 1] = word and index.name .. ' ' .. word .. ' ' .. id or nil
    return not word and only.name
  end
  local head, tail, list, elements = index.name, nil, nil, nil
  for i = 1, #index do
    local field = index[i]
    local word = field.word(values[field.name] or field.zero)
    if not word then
      return field.name
    elseif field.word == list_words then
      list, elements, tail = field, word, ''
    elseif list then
      tail = tail .. ' ' .. word
    else
      head = head .. ' ' .. word
    end
  end
  if not list then
    entries[#entries + 1] = head .. ' ' .. id
  elseif #entries + #elements > MAX_ENTRIES + 1 then
    return list.name
  else
    for _, element in ipairs(elements) do
      entries[#entries + 1] = head .. ' ' .. element .. tail .. ' ' .. id
    end
  end
end

-- Returns a record's entries, given some of its values; the others are read from its hash.
-- refuse hears of each index that cannot hold them, with the reply that says so.
local function entries_of(key, id, values, refuse)
  for i = 1, #indexed_fields do
    local field = indexed_fields[i]
    if values[field] == nil then
      values[field] = redis.call('HGET', key, field)
    end
  end
  local entries = {' ' .. id}
  for i = 1, #indexes do
    local field = append_entries(entries, indexes[i], id, values)
    if field then
      refuse(indexes[i].name, table.concat({'unfit', indexes[i].name, id, field}, ' '))
    end
  end
  return entries
end

-- Keeps an index that cannot hold some record from becoming ready (see job.lua).
local function keep_unready(name, refusal)
  redis.call('HSET', STATE, 'unready:' .. name, refusal)
end

local function id_of(entry)
  return string.match(entry, ' ([^ ]+)$')
end
