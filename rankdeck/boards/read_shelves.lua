-- Copies of shelves, with their products' details. It asks the publisher for those that are due.
-- Returns for each view {attended, known, current, keeps up, the copy or '', a JSON array of details or ''}.
local publisher, wholes, narrowed, _, asked, details, details_stamp = unpack(KEYS)
local request = cmsgpack.unpack(ARGV[1])
local state = redis.call('HMGET', publisher, 'epoch', 'beat')
local attended = state[2] and redis.call('TIME')[1] - state[2] < 5
-- Ages are taken on the publisher's clock alone, so that hosts need not agree.
local publishers_now = tonumber(redis.call('HGET', wholes, ':now'))

local function decoded(text)
  local ok, copy = pcall(cjson.decode, text)
  if ok and type(copy) == 'table' and copy.format == request.format then return copy end
end

local function age(copy)
  if not (copy and attended and publishers_now and copy.epoch == state[1]) then return math.huge end
  return math.abs(publishers_now - copy.made_at)
end

local ok, stamp = pcall(cmsgpack.unpack, redis.pcall('GET', details_stamp))
local has_details = ok and type(stamp) == 'table' and stamp.format == request.format
  and redis.pcall('HLEN', details) == stamp.size

local function details_of(copy)
  if #copy.slots == 0 then return '[]' end
  if not has_details then return '' end
  local ids = {}
  for i, slot in ipairs(copy.slots) do ids[i] = slot[1] end
  local found = redis.call('HMGET', details, unpack(ids))
  for i = 1, #found do found[i] = found[i] or 'null' end
  return '[' .. table.concat(found, ',') .. ']'
end

local function flag(value) return value and 1 or 0 end

local replies = {}
for i, view in ipairs(request.views) do
  local whole = redis.call('HGET', wholes, view.name)
  local text = whole and (view.whole and whole or redis.call('HGET', narrowed, view.view))
  local copy = decoded(text)
  local old = age(copy)
  if copy and copy.changes_at and copy.changes_at <= request.now then old = math.huge end
  if whole and attended and old > request.ages.renewal and redis.call('SCARD', asked) < 2000 then
    redis.pcall('SADD', asked, view.view) -- a Redis that is full still serves
  end
  local current = old <= request.ages.greatest
  local keeps_up = current or age(decoded(whole)) <= request.ages.behind
  replies[i] = {flag(attended), flag(whole), flag(current), flag(keeps_up), copy and text or '',
    copy and details_of(copy) or ''}
end
return replies
