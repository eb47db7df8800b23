-- Cuts a holder's or waiter's sleep short. It may fail, as during a slot migration: they also poll.
local function ring(id)
  local bell = main .. request.bells .. id
  if pcall('RPUSH', bell, '1') == 1 then pcall('PEXPIRE', bell, '5000') end
end
