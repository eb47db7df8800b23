-- Makes sure that the keys are ours, whole and writable.

if lock.format ~= FORMAT then
  return cjson.encode({ state = 'other_format', format = lock.format })
end
if type(value) == 'table' then
  -- Either the key is no string, or GET failed, and will again, with an error for the caller.
  if not string.find(value.err, 'WRONGTYPE', 1, true) then call('GET', main) end
  if lock.span <= now then
    return cjson.encode({ state = 'other_type', kind = call('TYPE', main).ok })
  end
  value = NO_STRING
end

-- The first write decides, before anything has changed, whether a replica or a full server refuses
-- the script. One that frees memory lets all later ones through, so that holders can carry on.
if request.op ~= 'take' then call('HDEL', record, '') end
-- This member keeps the index in being. During a slot migration, a missing key can't be used.
local is_new, is_index_new = not stored[1], call('ZADD', index, '0', '') == 1
if is_index_new ~= is_new then
  -- One of the two has been deleted, so the other is void. What is left of the main key's life
  -- protects any job, whose holder now learns of its loss.
  call('DEL', record, index)
  call('ZADD', index, '0', '')
  holding, waiting = false, false
  lock.span, lock.mark, lock.pinned, lock[HOLDER], lock[WAITER] = 0, nil, nil, nil, nil
end
-- For whoever sweeps the record away.
if is_new or is_index_new then call('HSET', record, 'index', cjson.encode(index)) end

if lock.span <= now then lock.stop = nil end
