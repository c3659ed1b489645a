-- Bounding work by the size of messages, each of which may be 1 MiB long. A step that
-- passes messages through Lua stops once it has handled MOST_BYTES of them.
--include int.lua
local MOST_BYTES = 1048576

local function size_of(values)
  local size = 0
  for i = 1, #values, 2 do
    size = size + #values[i] + #values[i + 1]
  end
  return size
end

-- Collects entries from read(count, the last ID or nil) until there are most_entries or
-- most_bytes of them. Returns them, and true if there are no more. Redis tells no size
-- before it is read, so the pages are small.
local function read_pages(most_entries, most_bytes, read)
  local all, total, bytes, count = {}, 0, 0, math.min(2, most_entries)
  while count > 0 and bytes < most_bytes do
    local page = read(int(count), total > 0 and all[total][1] or nil)
    for i = 1, #page do
      all[total + i] = page[i]
      bytes = bytes + size_of(page[i][2])
    end
    total = total + #page
    if #page < count then
      return all, true
    end
    count = math.min(16, most_entries - total, math.ceil((most_bytes - bytes) * total / (bytes + 1)))
  end
  return all, false
end

-- read_pages for a stream's entries between two XRANGE bounds.
local function read_range(key, from, to, most_entries, most_bytes)
  return read_pages(most_entries, most_bytes, function(count, last)
    return redis.call('XRANGE', key, last and '(' .. last or from, to, 'COUNT', count)
  end)
end
