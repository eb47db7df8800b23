-- The first call only names the hold, and the rest break that one: a repeat never hits the next.

include 'hold'
include 'stop'

local function break_()
  local held = lock.span > now and (lock.mark or MARK) or value ~= lock.mark and value
  if not held then
    if request.force and not request.target then lock.cooldown = nil end
    -- A waiter that is sitting out a forgotten lease may go ahead.
    lock.stamp, stirred[ROOT] = math.max(lock.stamp, now), true
    lock.keep = math.max(lock.keep, now + RECEIPT_LIFE)
    return { state = 'free' }
  end
  local target = redis.sha1hex(held)
  if request.target and request.target ~= target then return { state = 'free' } end
  if lock.span <= now and not request.force then return { state = 'foreign' } end
  if not request.target then return { state = 'breaking', target = target } end

  order_stop('broken', request.by)
  each_holder(function(holder)
    local goes_now = request.force or not holder.guarded
    if goes_now and holder.ends > now then dismiss(holder, lock.stop) end
  end)
  if request.force then
    for holder in function() return first(HOLDER, ROOT) end do evict(holder) end
    -- The main key goes too, whoever wrote it, and no holder may take the lock back.
    if value ~= NO_STRING then call('DEL', main) end
    value, lock.span, lock.turn, stirred[ROOT] = false, 0, now, true
  end
  return { state = lock.span > now and 'breaking' or 'free', target = target }
end
