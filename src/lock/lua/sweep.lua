-- Deletes records that were left without an expiry, by a killed holder or a cooldown. Like
-- Redis's own expiry, it samples keys from a random place, for as long as that pays.
local function sweep()
  local cursor, misses = string.format(DIGITS, micros), 0
  for _ = 1, 4 do
    local page = pcall('SCAN', cursor, 'MATCH', '*\0record*', 'COUNT', '100')
    if page.err or #page[2] == 0 then return end
    for _, name in ipairs(page[2]) do
      local is_ours = name ~= record and string.sub(name, 1, #request.prefix) == request.prefix
      local found = is_ours and pcall('HMGET', name, 'lock', 'index') or {}
      local other = found[1] and found[2] and cjson.decode(found[1])
      if other and other.format == FORMAT and math.max(other.keep, other.span) < now then
        pcall('DEL', name, cjson.decode(found[2]))
      else
        misses = misses + 1
        if misses == 4 then return end
      end
    end
    cursor = page[1]
  end
end
