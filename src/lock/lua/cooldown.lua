-- Starts the holder's cooldown, if it counts from this event.
local function start_cooldown(holder, event)
  if holder.cooldown.on ~= event then return end
  -- The one before comes back if this holder's job never starts.
  local prior = lock.cooldown
  if prior and prior.by == holder.id then prior = prior.prior end
  if prior then prior.prior = nil end
  local ends = math.max(holder.since + holder.cooldown.window, prior and prior.ends or 0)
  lock.cooldown = { by = holder.id, started = holder.since, ends = ends, prior = prior }
  lock.keep = math.max(lock.keep, ends)
end
