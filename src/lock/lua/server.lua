-- What the server says of itself. A user who may not run INFO gets nothing from here.

local function info(section)
  local text = pcall('INFO', section)
  return type(text) == 'string' and text or ''
end

local function fact(text, name)
  local _, colon = string.find(text, name, 1, true)
  return colon and string.match(text, '^[^\r]*', colon + 1)
end

-- The description, once there is one, and the INFO section that went into it.
local server, about

local function describe_server()
  if server then return server end
  local replication, replicas, at = info('replication'), -1, 0
  repeat
    replicas, at = replicas + 1, string.find(replication, 'state=online', at + 1, true)
  until not at
  -- A waiter brings back the id of a single server whose restart delay was over. A primary begins a
  -- new history when it restarts, so the rest need not be asked in the middle of a hand-off.
  local history, settled = fact(replication, 'master_replid:'), request.settled
  local is_known = settled and settled.history == history
    and string.find(replication, 'role:master', 1, true)
  about = is_known and '' or info('server')
  server = {
    id = is_known and settled.id or fact(about, 'run_id:'),
    history = history,
    replicas = replicas,
    maybe_cluster = not is_known and not string.find(about, '_mode:standalone', 1, true),
  }
  return server
end
