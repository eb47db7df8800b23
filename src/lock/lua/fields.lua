-- The record's fields besides `lock`. Each is read once, and written as it changes.

-- One that is absent is false.
local fields = { [as_holder] = holding, [as_waiter] = waiting }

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
