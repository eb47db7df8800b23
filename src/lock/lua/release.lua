-- Ends a hold, or a wait. The outcome is 'unused', 'failed' or 'succeeded'.

include 'hold'

local function release()
  -- By the time that a release is repeated, its token may hold the lock anew.
  local earlier = request.call and receipt(request.call)
  if earlier then return earlier end
  local queued = request.outcome == 'unused' and fetch(as_waiter)
  if queued then unfile(WAITER, queued) end
  if request.outcome == 'unused' and lock.cooldown and lock.cooldown.by == request.id then
    lock.cooldown = lock.cooldown.prior
  end
  local holder, verdict = own_hold()
  if not holder then
    -- A try that is still on its way must not bring the contender back.
    if request.outcome == 'unused' then write_receipt(request.id, verdict) end
    return verdict
  end
  verdict = lock.stop or { state = 'released' }
  -- A keeper that is stopping a script lets go when that is done, whatever the script says.
  if lock.stop and holder.guarded and not request.id then return verdict end
  dismiss(holder, verdict)
  if request.call then write_receipt(request.call, verdict) end
  if holder.cooldown and request.outcome == 'succeeded' and not lock.stop then
    include 'cooldown'
    start_cooldown(holder, 'success')
  end
  return verdict
end
