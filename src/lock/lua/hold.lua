-- Finding a hold, and ending it.

include 'receipts'

-- The caller's hold, by its id or else its token; or nothing, and the verdict on it.
local function own_hold()
  local holder = live_holder(request.id or fetch('token:' .. request.token))
  if holder then return holder end
  return nil, receipt(request.id or request.token) or { state = 'lost', why = 'gone' }
end

local function dismiss(holder, verdict)
  write_receipt(holder.id, verdict)
  if holder.token then write_receipt(holder.token, verdict) end
  if holder.guarded and holder.id ~= request.id then ring(holder.id) end
  set_end(holder, 0)
  lock.keep = math.max(lock.keep, now + RECEIPT_LIFE)
end
