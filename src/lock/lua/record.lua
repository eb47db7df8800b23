-- The request, the time, and the lock as Redis has it.

local FORMAT, MARK = 1, 'rlock:1:'
local HOLDER, WAITER = 'h:', 'w:'
-- Holders and waiters belong to a scope: the id of the holder that they re-enter, or this one.
local ROOT = ''
-- Ranks and fences are text of this form, which sorts, and which JSON doesn't round.
local DIGITS = '%016.0f'

local call, pcall = redis.call, redis.pcall
local main, record, index = KEYS[1], KEYS[2] or ARGV[1], KEYS[3] or ARGV[2]
local request = cjson.decode(ARGV[#ARGV])
local clock = call('TIME')
local micros = clock[1] * 1e6 + clock[2]
local now = math.floor(micros / 1000)

local as_holder, as_waiter = HOLDER .. (request.id or ''), WAITER .. (request.id or '')
local stored = call('HMGET', record, 'lock', as_holder, as_waiter)
local is_new = not stored[1]

-- What concerns the lock as a whole. Times are in milliseconds, by the server's clock.
local lock = stored[1] and cjson.decode(stored[1])
  or { format = FORMAT, fence = '0', span = 0, turn = 0, stamp = 0, keep = 0 }

-- The value of the main key, or false. For a key that is no string, this is Redis's error.
local value = pcall('GET', main)
local NO_STRING = '\0'

-- The record's other fields, as far as they have been read. One that is absent is false.
local fields = {
  [as_holder] = stored[2] and cjson.decode(stored[2]),
  [as_waiter] = stored[3] and cjson.decode(stored[3]),
}

local function fetch(field)
  if fields[field] == nil then
    local text = call('HGET', record, field)
    fields[field] = text and cjson.decode(text)
  end
  return fields[field] or nil
end

local function put(field, content)
  fields[field] = content or false
  if content then
    call('HSET', record, field, cjson.encode(content))
  else
    call('HDEL', record, field)
  end
end
