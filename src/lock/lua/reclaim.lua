-- Gives a holder its lock back on a server that has forgotten it, before its request runs.

include 'server'
include 'receipts'
include 'cooldown'
include 'seat'

-- Only a change of server excuses a missing hold, and only if nobody has had a turn since.
-- Without INFO, the new connection that a ticket stands for has to do as the sign of a change.
local function may_reclaim(ticket)
  local id = describe_server().id
  local has_moved = not id or id ~= ticket.server
  local is_another_clients = value and string.sub(value, 1, #MARK) ~= MARK
  return has_moved and lock.turn <= ticket.confirmed and not is_another_clients
end

-- Puts a holder back, inside stand-ins for any outer holders that have yet to return.
local function reclaim(ticket)
  local holder = entry_for(ticket.claim, ticket.lineage)
  holder.fence, holder.since = ticket.fence, ticket.since
  local chain, lease = {}, request.lease or ticket.claim.ttl
  for depth, ancestor in ipairs(holder.lineage or {}) do
    chain[depth] = { id = ancestor.id, mode = ancestor.mode, ends = 0, entered = true }
  end
  table.insert(chain, holder)
  local scope = ROOT
  for _, link in ipairs(chain) do
    local known = fetch(HOLDER .. link.id)
    -- A rival can only be a released hold that an old snapshot has brought back.
    for rival in function() return first(HOLDER, scope) end do
      if rival.id == link.id or rival.mode == link.mode and link.mode ~= 'exclusive' then break end
      evict(rival)
    end
    if scope == ROOT then lock.span = span(ROOT) end
    link.scope = scope
    if known and link == holder then
      holder.rank, holder.entered, holder.process = known.rank, known.entered, known.process
    elseif known then
      known.entered = true
      put(HOLDER .. known.id, known)
    elseif link ~= holder then
      file(HOLDER, link, string.format(DIGITS, now + lease))
    end
    scope = link.id
  end
  if holder.cooldown and not lock.cooldown then start_cooldown(holder, 'start') end
  seat(holder, ticket.claim, lease)
end

if not live_holder(request.id) and not receipt(request.id) and may_reclaim(request.ticket) then
  reclaim(request.ticket)
end
