-- Reads a page of a board, or the places of given products on it, atomically.
-- If the board is not complete, returns {whether a publisher is taking requests, its `unbudgeted`, its `pastBusy`},
-- else {alive, maintained, size, asOf, entries, details or false, whether the previous board is there}.
-- Entries and details are JSON arrays, since one string costs both sides much less than a hundred.
local publisher, asked, read = KEYS[1], KEYS[2], KEYS[3]
local request = cmsgpack.unpack(ARGV[1])
local state = redis.call('HMGET', publisher, 'epoch', 'beat', 'live', 'lazy', 'full')
local alive = (state[2] and redis.call('TIME')[1] - state[2] < 5) and 1 or 0

local function complete_stamp(count, key, stamp_key)
  local packed = redis.pcall('GET', stamp_key)
  if type(packed) ~= 'string' then return nil end
  local ok, stamp = pcall(cmsgpack.unpack, packed)
  if ok and type(stamp) == 'table' and (stamp.format or 1) == request.format
    and redis.pcall(count, key) == stamp.size then return stamp end
end

-- Tells the publisher what is in demand. pcall: a Redis that is full still serves.
local function record_demand(board, stamp)
  local list = (stamp and stamp.epoch == state[1]) and read or asked
  if alive == 1 and redis.call('SCARD', list) < 10000 then redis.pcall('SADD', list, board) end
end

local key, previous_key = KEYS[4], KEYS[6]
local stamp = complete_stamp('ZCARD', key, KEYS[5])
record_demand(request.board, stamp)
if not stamp then
  local limits = redis.call('HMGET', publisher, 'unbudgeted', 'pastBusy')
  return {state[5] == '1' and 0 or alive, limits[1] or '', limits[2] or ''}
end
local previous = complete_stamp('ZCARD', previous_key, KEYS[7])
record_demand(request.previous, previous)
local maintained = stamp.epoch == state[1]
if previous and maintained and alive == 1 and previous.epoch ~= state[1] then previous = nil end

local entries, ids = {}, {}
local function add(id, rank, score)
  local was = previous and redis.call('ZREVRANK', previous_key, id)
  ids[#ids + 1] = id
  entries[#entries + 1] = {id, rank and rank + 1 or cjson.null, score or cjson.null, was and was + 1 or nil}
end
if request.products then
  for _, id in ipairs(request.products) do add(id, redis.call('ZREVRANK', key, id), redis.call('ZSCORE', key, id)) end
elseif request.first < stamp.size then
  local page = redis.call('ZREVRANGE', key, request.first, request.first + request.count - 1, 'WITHSCORES')
  for i = 1, #page, 2 do add(page[i], request.first + (i - 1) / 2, page[i + 1]) end
end

local details = false
if #ids == 0 then
  details = '[]'
elseif complete_stamp('HLEN', KEYS[8], KEYS[9]) then
  local found = redis.call('HMGET', KEYS[8], unpack(ids))
  for i = 1, #found do found[i] = found[i] or 'null' end
  details = '[' .. table.concat(found, ',') .. ']'
end

-- A board left by an earlier publisher is only as fresh as its last write.
local as_of = stamp.asOf
if maintained then as_of = state[stamp.lane == 'live' and 3 or 4] end
return {alive, maintained and 1 or 0, stamp.size, as_of or '', #ids == 0 and '[]' or cjson.encode(entries), details,
  previous and 1 or 0}
