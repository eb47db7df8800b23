-- Extends a hold, for its keeper or for the bearer of its token.

include 'server'
include 'hold'

local function renew()
  local holder, verdict = own_hold()
  if not holder then return verdict end
  if lock.stop and not request.id then return lock.stop end
  if request.id then holder.leftovers = request.leftovers end
  if request.process and not holder.process then
    holder.process = request.process
    put('process:' .. holder.process, holder.id)
  end
  local ends = now + (request.lease or holder.ttl)
  -- A keeper counts on the lease that it was last promised.
  set_end(holder, holder.guarded and math.max(ends, holder.ends) or ends)
  return { state = 'renewed', stop = lock.stop, at = now, server = describe_server() }
end
