-- Runs any request, and sets `reply`.

include 'check'
include 'fields'
include 'index'
include 'holders'

if lock.span > now and value ~= lock.mark then
  include 'stop'
  order_stop(value and 'replaced' or 'deleted')
end

if request.ticket then
  include 'reclaim'
end

if request.op == 'take' then
  include 'take'
  reply = take()
elseif request.op == 'release' then
  include 'release'
  reply = release()
elseif request.op == 'renew' then
  include 'renew'
  reply = renew()
else
  include 'break'
  reply = break_()
end

-- Only the head of a queue is woken. Once it is in, or gone, it wakes the next.
for scope in pairs(stirred) do
  local head = first_live(WAITER, scope)
  if head and head.id ~= request.id and (head.cooldown or not blocker(head)) then
    summon(head)
    if reply.state == 'released' then reply.has_woken = true end
  end
end
