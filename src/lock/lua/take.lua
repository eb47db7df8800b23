-- A contender's try: it is granted the lock, turned away, or keeps its place in the queue.

include 'grant'
include 'receipts'
include 'seat'
include 'obstacles'

-- The contender's entry, inside the innermost of its outer holds that is live.
local function contender()
  local outer
  for _, id in ipairs(request.outer_holds or {}) do outer = live_holder(id) or outer end
  if not outer then return entry_for(request) end
  outer.entered = true
  put(HOLDER .. outer.id, outer)
  local lineage = { unpack(outer.lineage or {}) }
  local has_cooldown = outer.cooldown ~= nil or #lineage > 0 and lineage[#lineage].has_cooldown
  table.insert(lineage, { id = outer.id, mode = outer.mode, has_cooldown = has_cooldown })
  return entry_for(request, lineage), outer
end

local function grant(self)
  self.fence, self.since = string.format(DIGITS, math.max(lock.fence + 1, micros)), now
  if request.token then drop_receipt(request.token) end
  if self.cooldown then
    include 'cooldown'
    start_cooldown(self, 'start')
  end
  lock.turn = now
  seat(self, request, request.ttl)
  -- Behind a sole holder, only a waiter that is now to skip has anything to learn.
  if self.places == 1 and not self.cooldown then stirred[self.scope] = nil end
  return granted(self)
end

local function enqueue(self, arrived, reply)
  local queued = fetch(as_waiter)
  self.rank, self.ends = queued and queued.rank, now + request.place_life
  file(WAITER, self, arrived)
  lock.keep = math.max(lock.keep, self.ends, lock.span)
  reply.place = call('ZLEXCOUNT', index, range(WAITER, self.scope), '[' .. member(WAITER, self))
end

local function take()
  local own = fetch(as_holder)
  if own and own.ends > now and not lock.stop then
    set_end(own, now + request.ttl)
    return granted(own)
  end
  if own then set_end(own, 0) end
  local queued = fetch(as_waiter)
  local verdict = not queued and receipt(request.id)
  if verdict then return verdict end

  local arrived = queued and queued.rank or request.arrived or string.format(DIGITS, micros)
  local self, outer = contender()
  local refused = refusal(self, outer, arrived)
  local reply = not refused and obstacle(self, arrived)
  local stays = reply and request.place_life
  if queued and not (stays and queued.scope == self.scope) then unfile(WAITER, queued) end
  -- Only a new record makes Redis grow, but a busy lock lends a hand now and then.
  if not request.arrived and (is_new or micros % 8 == 0) then
    include 'sweep'
    sweep()
  end
  if not reply then return refused or grant(self) end

  if stays then enqueue(self, arrived, reply) end
  reply.state, reply.arrived = 'waiting', arrived
  reply.settled = request.settled
  if stays and not request.arrived then
    reply.maybe_cluster = describe_server().maybe_cluster
    if server.history and not server.maybe_cluster and not is_warming_up() then
      reply.settled = { id = server.id, history = server.history }
    end
  end
  reply.seen = forgotten or { stamp = lock.stamp, ends = lock.span }
  return reply
end
