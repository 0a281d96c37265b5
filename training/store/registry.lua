-- Every change to the registry, so that each is atomic. ARGV[1] names the function to run.
-- A model's field is "<version>:<series>". A series' name is never part of a key.
local models = KEYS[1]     -- hash: field -> the model's bytes
local summaries = KEYS[2]  -- hash: field -> its summary, until the version is pruned or deleted
local kept = KEYS[3]       -- hash: series -> its versions with spaces between, the current one last
local issued = KEYS[4]     -- hash: series -> the highest version it ever had
local feed = KEYS[5]       -- sorted set: series, by when its current version last changed
local pins = KEYS[6]       -- hash: field -> how many holders pin it
local held = KEYS[7]       -- hash: holder -> the fields it pins, as MessagePack

local function versions_of(series)
  local versions = {}
  for version in string.gmatch(redis.call('HGET', kept, series) or '', '%d+') do
    versions[#versions + 1] = tonumber(version)
  end
  return versions
end

local function newest_change()
  return tonumber(redis.call('ZRANGE', feed, -1, -1, 'WITHSCORES')[2] or 0)
end

local function announce(series, versions)
  if #versions > 0 then
    redis.call('HSET', kept, series, table.concat(versions, ' '))
  else
    redis.call('HDEL', kept, series)
  end
  -- Microseconds rather than a count, so that cursors stay valid when Redis is emptied or restored.
  local now = redis.call('TIME')
  local position = math.max(now[1] * 1e6 + now[2], newest_change() + 1)
  redis.call('ZADD', feed, string.format('%.0f', position), series)
end

local function drop_if_unused(field)
  if redis.call('HEXISTS', summaries, field) + redis.call('HEXISTS', pins, field) == 0 then
    redis.call('HDEL', models, field)
  end
end

local function retire(series, version)
  redis.call('HDEL', summaries, version .. ':' .. series)
  drop_if_unused(version .. ':' .. series)
end

local run = {}

function run.publish(series, model, summary, keep)
  local version, versions = redis.call('HINCRBY', issued, series, 1), versions_of(series)
  redis.call('HSET', models, version .. ':' .. series, model)
  redis.call('HSET', summaries, version .. ':' .. series, summary)
  versions[#versions + 1] = version
  while #versions > tonumber(keep) do
    retire(series, table.remove(versions, 1))
  end
  announce(series, versions)
  return version
end

function run.rollback(series, wanted)
  local versions = versions_of(series)
  local current = table.remove(versions)
  for place = #versions, 1, -1 do
    local version = versions[place]
    if version == tonumber(wanted) or (wanted == '0' and version < current) then
      table.remove(versions, place)
      table.insert(versions, version)
      table.insert(versions, 1, current)  -- the version that was turned down is the first to be pruned
      announce(series, versions)
      return version
    end
  end
  return 0
end

function run.delete(series)
  local versions = versions_of(series)
  for _, version in ipairs(versions) do
    retire(series, version)
  end
  if #versions > 0 then
    announce(series, {})
  end
  return #versions
end

function run.changes(after, most)
  if newest_change() < tonumber(after) then
    after = '0'  -- this is another Redis, or an older copy: tell everything again
  end
  local found = redis.call('ZRANGEBYSCORE', feed, '(' .. after, '+inf', 'WITHSCORES', 'LIMIT', 0, most)
  local changes = {}
  for place = 1, #found, 2 do
    local series = found[place]
    local version = table.remove(versions_of(series)) or 0
    local summary = redis.call('HGET', summaries, version .. ':' .. series)
    changes[#changes + 1] = {series, version, summary and cmsgpack.unpack(summary).published or 0}
  end
  return {tonumber(found[#found] or after), cmsgpack.pack(changes)}
end

function run.pin(holder, fields)
  local before = redis.call('HGET', held, holder) or cmsgpack.pack({})
  if before == fields then
    return
  end
  local released = {}
  for _, field in ipairs(cmsgpack.unpack(before)) do
    released[field] = true
  end
  redis.call('HSET', held, holder, fields)
  for _, field in ipairs(cmsgpack.unpack(fields)) do
    if not released[field] then
      redis.call('HINCRBY', pins, field, 1)
    end
    released[field] = nil
  end
  for field in pairs(released) do
    if redis.call('HINCRBY', pins, field, -1) <= 0 then
      redis.call('HDEL', pins, field)
      drop_if_unused(field)
    end
  end
end

return run[ARGV[1]](unpack(ARGV, 2))
