-- A receipt keeps the verdict on a hold that has ended, for a request that is repeated or late.

local function receipt(name)
  local kept = lock.has_receipts and fetch('receipt:' .. name)
  if kept and kept.ends > now then return kept.verdict end
  local text = pcall('GET', main .. request.receipts .. name)
  return type(text) == 'string' and cjson.decode(text) or nil
end

local function write_receipt(name, verdict)
  local key = main .. request.receipts .. name
  if pcall('SET', key, cjson.encode(verdict), 'PX', RECEIPT_LIFE).err then
    -- A node that is giving up the slot makes no new keys.
    put('receipt:' .. name, { verdict = verdict, ends = now + RECEIPT_LIFE })
    lock.has_receipts = true
  end
end

local function drop_receipt(name)
  pcall('DEL', main .. request.receipts .. name)
  if lock.has_receipts then put('receipt:' .. name, nil) end
end
