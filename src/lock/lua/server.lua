-- What the server says of itself. A user who may not run INFO gets nothing from here.

local function info(section)
  local text = pcall('INFO', section)
  return type(text) == 'string' and text or ''
end

local function fact(text, name)
  local _, colon = string.find(text, name, 1, true)
  return colon and string.match(text, '^[^\r]*', colon + 1)
end

local about = info('server')
local run_id = fact(about, 'run_id:')
local maybe_cluster = not string.find(about, '_mode:standalone', 1, true)

local function describe_server()
  local replication, replicas, at = info('replication'), -1, 0
  repeat
    replicas, at = replicas + 1, string.find(replication, 'state=online', at + 1, true)
  until not at
  local history = fact(replication, 'master_replid:')
  return { id = run_id, history = history, replicas = replicas, maybe_cluster = maybe_cluster }
end
