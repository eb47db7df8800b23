-- The two halves of the usual hand-off: a sole holder leaves, and the head of the queue takes the
-- free lock. The whole queue waits for these, so they do without the functions of `request`. They
-- have no rules of their own, and a test has them leave just what `request` would have.

local is_leaving = request.op == 'release' and holding and holding.ends > now
  and not (holding.token or holding.cooldown or holding.entered)
  and holding.scope == ROOT and lock[HOLDER] == 1 and value == lock.mark
local is_entering = request.op == 'take' and request.mode == 'exclusive'
  and waiting and waiting.ends > now and not (request.token or request.cooldown)
  and not lock[HOLDER] and not value and request.seen and request.seen.stamp <= lock.stamp

local head = (is_leaving or is_entering) and lock.format == FORMAT and not lock.stop
  and lock[WAITER] and call('ZRANGEBYLEX', index, '[w::', '(w:;', 'LIMIT', '0', '1')[1]
local head_id = head and string.sub(head, #'w::0123456789012345:' + 1)

if head and is_leaving then
  local entry = call('HGET', record, WAITER .. head_id)
  local place_left = entry and cjson.decode(entry).ends - now or 0
  local receipt = main .. request.receipts .. request.id
  -- The first write is one that a full server, or a migrating slot, refuses.
  if place_left > 0 and place_left <= TIME_TO_ANSWER
    and not pcall('SET', receipt, '{"state":"released"}', 'PX', RECEIPT_LIFE).err
  then
    call('ZREM', index, 'h::' .. holding.rank .. ':' .. request.id)
    call('HDEL', record, as_holder, 'process:' .. (holding.process or ''))
    lock[HOLDER], lock.span = nil, 0
    lock.stamp, lock.keep = math.max(lock.stamp, now), math.max(lock.keep, now + RECEIPT_LIFE)
    include 'ring'
    ring(head_id)
    reply = { state = 'released', has_woken = true }
  end
elseif head and head_id == request.id then
  include 'grant'
  if not is_warming_up() then
    local ends = now + request.ttl
    local holder = {
      id = request.id, scope = ROOT, mode = 'exclusive', places = 1, who = request.who,
      guarded = request.guarded, since = now, ends = ends, rank = string.format(DIGITS, ends),
      fence = string.format(DIGITS, math.max(lock.fence + 1, micros)),
    }
    call('ZADD', index, '0', 'h::' .. holder.rank .. ':' .. request.id)
    call('ZREM', index, head)
    call('HSET', record, as_holder, cjson.encode(holder))
    call('HDEL', record, as_waiter)
    lock[HOLDER], lock[WAITER] = 1, lock[WAITER] > 1 and lock[WAITER] - 1 or nil
    lock.fence, lock.mark, lock.span = holder.fence, MARK .. holder.fence, ends
    lock.turn, lock.stamp = now, math.max(lock.stamp, now)
    reply = granted(holder)
  end
end
