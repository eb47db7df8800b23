-- One model for every mode: holders with leases of their own, a queue, and a rule for who may join.

include 'ring'

-- A waiter that sleeps long has a place that lasts long, but not once it is its turn.
local function summon(waiter)
  ring(waiter.id)
  if waiter.ends > now + TIME_TO_ANSWER then
    waiter.ends = now + TIME_TO_ANSWER
    put(WAITER .. waiter.id, waiter)
  end
end

-- Besides its id, a holder is found by the field `token:NAME` or `process:NAME`.
local function live_holder(id)
  local holder = id and fetch(HOLDER .. id)
  return holder and holder.ends > now and holder or nil
end

-- Removes a holder and all that is inside it. Those who waited there ask again further out.
local function evict(holder)
  if holder.entered then
    for inner in function() return first(HOLDER, holder.id) end do evict(inner) end
    for waiter in function() return first(WAITER, holder.id) end do
      unfile(WAITER, waiter)
      ring(waiter.id)
    end
  end
  if holder.token or holder.process then
    for _, alias in ipairs({ 'token', 'process' }) do
      local field = holder[alias] and alias .. ':' .. holder[alias]
      if field and fetch(field) == holder.id then put(field, nil) end
    end
  end
  unfile(HOLDER, holder)
end

-- Moves the end of a lease. A holder keeps its place for as long as anyone inside it lives.
local function set_end(holder, ends)
  holder.ends = ends
  local rank = holder.entered and math.max(ends, span(holder.id)) or ends
  if rank > now then file(HOLDER, holder, string.format(DIGITS, rank)) else evict(holder) end
  local outer = holder.scope ~= ROOT and fetch(HOLDER .. holder.scope)
  if outer then set_end(outer, outer.ends) end
  -- The stamp lets a waiter see that the record has lost what it once knew.
  lock.stamp = math.max(lock.stamp, now)
  lock.span = lock[HOLDER] == 1 and rank > now and rank or span(ROOT)
end

-- The first live entry of its kind, once those that lapsed before it are removed.
local function first_live(kind, scope)
  local entry = first(kind, scope)
  if not entry then return nil end
  if (kind == HOLDER and tonumber(entry.rank) or entry.ends) > now then return entry end
  if kind == HOLDER then evict(entry) else unfile(WAITER, entry) end
  return first_live(kind, scope)
end

-- The holder that leaves no room for this contender, if there is one.
local function blocker(contender)
  local scope, places = contender.scope, contender.places
  local holder = first_live(HOLDER, scope)
  local has_room = holder and holder.mode == contender.mode
    and (not places or places > 1 and call('ZLEXCOUNT', index, range(HOLDER, scope)) < places)
  return not has_room and holder or nil
end
