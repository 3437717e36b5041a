-- Stores a snapshot as its board's latest, and evicts the oldest beyond the bound. Returns 0 if Redis is full.
local publisher, index, latest, key = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local name, packed, bytes, bound, seconds, shared_ms = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5], ARGV[6]
if redis.call('HGET', publisher, 'full') == '1' then return 0 end -- the boards come first

-- A snapshot's score is all the bytes stored up to it, so a difference is the bytes stored since.
local stored = tonumber(redis.call('ZREVRANGE', index, 0, 0, 'WITHSCORES')[2] or 0) + bytes
redis.call('SET', key, packed, 'EX', seconds)
redis.call('SET', latest, name, 'PX', shared_ms)
redis.call('ZADD', index, stored, key)
redis.call('EXPIRE', index, seconds)
while true do
  local oldest = redis.call('ZREVRANGE', index, -1, -1, 'WITHSCORES')
  if stored - oldest[2] < tonumber(bound) then return 1 end
  redis.call('UNLINK', oldest[1])
  redis.call('ZREM', index, oldest[1])
end
