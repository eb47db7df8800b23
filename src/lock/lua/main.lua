-- One request on one lock. docs/architecture.md describes the keys.
--
-- build.rs puts each included file in place of its line. Redis builds every function that it passes
-- anew on each run, which shows in a hand-off, so a branch includes only what it needs.

include 'record'
include 'index'
include 'holders'
include 'check'

if request.ticket then
  include 'reclaim'
end

local reply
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

include 'save'
return cjson.encode(reply)
