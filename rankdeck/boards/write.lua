-- One step of the publisher: writes any number of keys, updates the publisher's hash, and pops readers' requests.
-- Returns -2 for a wrong fencing token. Else {for each write {size, a scan's slice}, for each set its members}, where a
-- size of -1 means that someone else has changed the key. Writes and sets give their keys as indexes into KEYS.
local publisher = KEYS[1]
local step = cmsgpack.unpack(ARGV[1])

-- The field `turn` is the fencing token. Every step advances it, which detects another writer, an emptied Redis
-- and a restored snapshot alike.
if redis.call('HGET', publisher, 'turn') ~= step.token then return -2 end
-- A full Redis refuses a script's first write or none, so a step is never half done.
redis.call('HSET', publisher, 'turn', step.nextToken, 'beat', redis.call('TIME')[1], unpack(step.fields))

local function call_in_parts(command, key, arguments)
  for first = 1, #arguments, 4000 do -- Lua's stack holds no more than 8,000
    redis.call(command, key, unpack(arguments, first, math.min(first + 3999, #arguments)))
  end
end

local function apply(write)
  local key, stamp, draft = KEYS[write.at], KEYS[write.at + 1], KEYS[write.at + 2]
  local count, put, remove = 'ZCARD', 'ZADD', 'ZREM'
  if write.hash then count, put, remove = 'HLEN', 'HSET', 'HDEL' end
  local target = write.action == 'update' and key or draft
  if redis.pcall(count, target) ~= write.size then
    if target == key then redis.call('UNLINK', stamp) end -- or it would look complete if its size matched again
    return {-1}
  end

  call_in_parts(put, target, write.put or {})
  call_in_parts(remove, target, write.remove or {})
  local size = redis.call(count, target)
  redis.call('EXPIRE', target, write.ttl)

  if write.action == 'swap' then
    redis.call('UNLINK', key) -- RENAME would free a large key while every client waits
    if size > 0 then redis.call('RENAME', draft, key) end
  end
  if write.action ~= 'draft' then
    local whole = {size = size, format = step.format, epoch = step.epoch, lane = write.lane, asOf = write.asOf}
    redis.call('SET', stamp, cmsgpack.pack(whole), 'EX', write.ttl)
  end
  return {size, write.cursor and redis.call('ZSCAN', target, write.cursor, 'COUNT', write.count)}
end

local written, taken = {}, {}
for i, write in ipairs(step.writes) do written[i] = apply(write) end
for i, set in ipairs(step.take) do taken[i] = redis.call('SPOP', KEYS[set.at], set.most) end
return {written, taken}
