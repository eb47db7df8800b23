-- The index sorts a scope's holders by when they lapse, and its waiters by when they arrived.
-- `lock` counts its members of each kind, which spares most requests a look at it.

local function member(kind, entry)
  return kind .. entry.scope .. ':' .. entry.rank .. ':' .. entry.id
end

local function range(kind, scope)
  return '[' .. kind .. scope .. ':', '(' .. kind .. scope .. ';'
end

local function first(kind, scope)
  if not lock[kind] then return nil end
  local low, high = range(kind, scope)
  local name = call('ZRANGEBYLEX', index, low, high, 'LIMIT', '0', '1')[1]
  if not name then return nil end
  local id = string.sub(name, #low + #'0123456789012345:')
  -- An entry that someone has deleted by hand still blocks the way until its time is up.
  return fetch(kind .. id)
    or { id = id, scope = scope, rank = string.match(name, '%d+', #low), ends = 0 }
end

-- When the last holder of a scope lapses.
local function span(scope)
  if not lock[HOLDER] then return 0 end
  local low, high = range(HOLDER, scope)
  local name = call('ZREVRANGEBYLEX', index, high, low, 'LIMIT', '0', '1')[1]
  return name and tonumber(string.match(name, '%d+', #low)) or 0
end

-- Stores an entry under a rank, or without one removes it.
local function file(kind, entry, rank)
  if rank ~= entry.rank then
    local count = lock[kind] or 0
    if entry.rank then count = count - call('ZREM', index, member(kind, entry)) end
    entry.rank = rank
    if rank then count = count + call('ZADD', index, '0', member(kind, entry)) end
    lock[kind] = count > 0 and count or nil
  end
  put(kind .. entry.id, rank and entry)
end

-- Scopes in which someone has come or gone, so that the next waiter may have a chance.
local stirred = {}

local function unfile(kind, entry)
  file(kind, entry, nil)
  stirred[entry.scope] = true
end
