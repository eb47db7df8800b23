-- When the server may grant a lock, and what it then answers.

include 'server'

-- Whether Redis started so recently that holders from before may still come for their locks.
local function is_warming_up()
  describe_server()
  local delay = request.restart_delay
  local uptime = delay > 0 and tonumber(fact(about, 'uptime_in_seconds:'))
  -- There is none if the server is known to have settled, or won't say.
  if not uptime then return false end
  -- Uptime is a difference of whole seconds, so it can read almost one too many. A primary in a
  -- Cluster serves nobody for its first two.
  if uptime <= math.ceil(delay / 1000) + (server.maybe_cluster and 2 or 0) then return true end
  -- It also counts the time spent loading a data file, when no holder could get in. If someone
  -- was turned away then, count the delay from when this lock is first asked for.
  if uptime > 60 or not fact(info('errorstats'), 'errorstat_LOADING:') then return false end
  if not lock.opening or lock.opening.server ~= server.id then
    lock.opening = { server = server.id, at = now + delay }
    lock.keep = math.max(lock.keep, now + 60000)
  end
  return now < lock.opening.at
end

local function granted(holder)
  return {
    state = 'granted',
    fence = holder.fence,
    since = holder.since,
    lineage = holder.lineage,
    at = now,
    server = describe_server(),
  }
end
