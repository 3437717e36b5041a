-- One step of the publisher. Returns the new size, -1 if the key is not as it was left, or -2 if it is not our turn.
local publisher, key, stamp, draft = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local step = cmsgpack.unpack(ARGV[1])

-- Every step moves the turn on, so another writer, an emptied Redis and an old snapshot all show as a wrong turn.
if redis.call('HGET', publisher, 'turn') ~= step.turn then return -2 end
redis.call('HSET', publisher, 'turn', step.nextTurn, 'beat', redis.call('TIME')[1], unpack(step.fields or {}))
if not step.action then return 0 end

local count, put, remove = 'ZCARD', 'ZADD', 'ZREM'
if step.hash then count, put, remove = 'HLEN', 'HSET', 'HDEL' end
local target = step.action == 'update' and key or draft
if redis.pcall(count, target) ~= step.size then return -1 end

if step.put then redis.call(put, target, unpack(step.put)) end
if step.remove then redis.call(remove, target, unpack(step.remove)) end
local size = redis.call(count, target)
redis.call('EXPIRE', target, step.ttl)
if step.action == 'draft' then return size end

if step.action == 'swap' then
  redis.call('UNLINK', key) -- RENAME would free a large key while every client waits
  if size > 0 then redis.call('RENAME', draft, key) end
end
local whole = {size = size, format = step.format, epoch = step.epoch, lane = step.lane, asOf = step.asOf}
redis.call('SET', stamp, cmsgpack.pack(whole), 'EX', step.ttl)
return size
