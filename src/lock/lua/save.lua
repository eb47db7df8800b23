-- Writes `lock` back, and makes the expiries and the main key agree with it.

if lock.span <= now then lock.stop = nil end

-- A volatile-* policy evicts any key with an expiry, so a record that is in use has none.
local was_pinned = lock.pinned
local is_cooling = lock.cooldown and lock.cooldown.ends > now
lock.pinned = lock.span > now or lock[WAITER] ~= nil or is_cooling or nil
call('HSET', record, 'lock', cjson.encode(lock))
if not lock.pinned then
  local due = tostring(math.max(lock.keep, lock.span))
  call('PEXPIREAT', index, due)
  call('PEXPIREAT', record, due)
elseif not was_pinned then
  call('PERSIST', index)
  call('PERSIST', record)
end

-- Any other value is another client's.
if not value or value == lock.mark then
  if lock.span > now and lock.mark then
    call('SET', main, lock.mark, 'PXAT', lock.span)
  elseif value then
    call('DEL', main)
  end
end
