-- How a claim becomes a holder.

-- The entry for a claim, inside the holders of `lineage`.
local function entry_for(claim, lineage)
  local outer, mode = lineage and lineage[#lineage], claim.mode
  local places = mode == 'exclusive' and 1 or tonumber(string.match(mode, '%d+'))
  return {
    id = request.id,
    scope = outer and outer.id or ROOT,
    lineage = lineage,
    mode = mode,
    -- Those who join a holder of a limited lock take turns in its one place.
    places = outer and outer.mode ~= 'exclusive' and places and 1 or places,
    -- An outer run's cooldown stands for all that runs inside it.
    cooldown = not (outer and outer.has_cooldown) and claim.cooldown or nil,
    who = claim.who,
  }
end

local function seat(holder, claim, lease)
  holder.guarded = claim.guarded
  if claim.token then
    holder.token, holder.ttl = claim.token, claim.ttl
    put('token:' .. claim.token, holder.id)
  end
  if lock.span <= now or not lock.mark then lock.mark, lock.stop = MARK .. holder.fence, nil end
  if holder.fence > lock.fence then lock.fence = holder.fence end
  -- The main key is absent, or left by an earlier hold.
  value = value and lock.mark
  set_end(holder, now + lease)
  stirred[holder.scope] = true
end
