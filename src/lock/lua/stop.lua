-- Ending every hold on the lock at once.

local function each_holder(visit)
  for _, name in ipairs(call('ZRANGEBYLEX', index, '[h:', '(h;')) do
    local holder = fetch(HOLDER .. string.match(name, '%w*$'))
    if holder then visit(holder) end
  end
end

-- Has every holder stop its job. Nobody is admitted until they have all gone.
local function order_stop(why, by)
  if not lock.stop then
    lock.stop = { state = 'lost', why = why, by = by }
    each_holder(function(holder) ring(holder.id) end)
  end
end
