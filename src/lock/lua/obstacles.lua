-- What can keep a contender out: for good, or for now.

local function refusal(self, outer, arrived)
  if outer and outer.mode ~= 'exclusive' and outer.mode ~= self.mode then
    return { state = 'refused', why = 'outer_mode', mode = outer.mode }
  end
  local last = self.cooldown and lock.cooldown
  local cools_until = last and last.by ~= self.id and last.started + self.cooldown.window
  if cools_until and cools_until > arrived / 1000 then
    return { state = 'cooling', left = math.max(cools_until - now, 0) }
  end
  -- The rest is about who holds the lock.
  if not lock[HOLDER] then return nil end
  local holder = string.find(self.mode, '^limit') and first_live(HOLDER, self.scope)
  if holder and holder.mode ~= self.mode and string.find(holder.mode or '', '^limit') then
    return { state = 'refused', why = 'other_limit', mode = holder.mode }
  end
  local entered = {}
  for _, hold in ipairs(self.lineage or {}) do entered[hold.id] = true end
  for _, process in ipairs(request.ancestors or {}) do
    local ancestor = live_holder(fetch('process:' .. process))
    if ancestor and not entered[ancestor.id] then
      return { state = 'refused', why = 'own_ancestor', who = ancestor.who }
    end
  end
end

-- What this waiter last saw, if the record has since gone back in time, as after a restart.
local forgotten = request.seen and request.seen.stamp > lock.stamp and request.seen

-- Why the contender must wait, if it must. `within` is when to ask again, as no bell will ring.
local function obstacle(self, arrived)
  if value and value ~= lock.mark then
    local left = call('PTTL', main)
    return { why = 'foreign', within = left >= 0 and math.min(left + 1, 700) or 700 }
  end
  local head = first_live(WAITER, self.scope)
  local is_next = not head or head.id == self.id or head.rank > arrived
  local holder = blocker(self)
    or lock.stop and first_live(HOLDER, ROOT)
    or request.token and live_holder(fetch('token:' .. request.token))
  if holder then
    local age = holder.since and math.max(now - holder.since, 0)
    local within = is_next and holder.rank - now or nil
    return { why = 'held', holder = holder.who, age = age, within = within }
  end
  -- The job under a lease that the record has forgotten may still be running.
  if forgotten and forgotten.ends > now then
    return { why = 'forgotten', within = forgotten.ends - now }
  end
  if is_warming_up() then return { why = 'warming', within = 100 } end
  if not is_next then
    if head.ends > now + TIME_TO_ANSWER then summon(head) end
    return { why = 'queued', within = head.ends - now }
  end
end
