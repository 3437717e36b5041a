-- Stores copies of shelves, drops the oldest narrowed ones, and returns the views that readers asked for first.
local publisher, wholes, narrowed, written, queue = unpack(KEYS)
local step = cmsgpack.unpack(ARGV[1])
if redis.call('HGET', publisher, 'epoch') ~= step.epoch then return {} end
redis.call('HSET', wholes, ':now', step.now)

local before = redis.call('HGET', wholes, ':names')
if step.names ~= '' and step.names ~= before then
  local exists = {}
  for _, name in ipairs(cjson.decode(step.names)) do
    exists[name] = true
    if not redis.call('HGET', wholes, name) then redis.call('HSET', wholes, name, '') end -- known, with no copy yet
  end
  for _, name in ipairs(cjson.decode(before or '[]')) do
    if not exists[name] then redis.call('HDEL', wholes, name) end
  end
  redis.call('HSET', wholes, ':names', step.names)
end

-- If one of the two was evicted, nothing would bound the other.
if redis.call('HLEN', narrowed) ~= redis.call('ZCARD', written) then redis.call('UNLINK', narrowed, written) end
for _, each in ipairs(step.copies) do
  redis.call('ZREM', queue, each.view) -- its reader requested it again while it was being made
  if each.whole then
    redis.call('HSET', wholes, each.name, each.copy)
  else
    redis.call('HSET', narrowed, each.view, each.copy)
    redis.call('ZADD', written, step.now, each.view)
  end
end
for _, view in ipairs(redis.call('ZREVRANGE', written, step.keep, -1)) do
  redis.call('HDEL', narrowed, view)
  redis.call('ZREM', written, view)
end
for _, key in ipairs({wholes, narrowed, written}) do redis.call('EXPIRE', key, step.ttl) end

-- Drop old requests, or under overload every copy would arrive just after its reader had given up.
redis.call('ZREMRANGEBYSCORE', queue, '-inf', redis.call('TIME')[1] - step.queueSeconds)
if step.take <= 0 then return {} end
local first = redis.call('ZRANGE', queue, 0, step.take - 1)
redis.call('ZREMRANGEBYRANK', queue, 0, step.take - 1)
return first
