-- Who owns a shard, and the swap of its checkpoint. ARGV[1] names the function to run.
-- A full Redis lets a script go on if its first write needs no memory, so each begins with such a write.
local owner = KEYS[1]       -- string: "<token>:<claim>:<serial>". A later claim has a higher number, and each save a higher serial
local draft = KEYS[2]       -- list: the caller's checkpoint, while it is written
local checkpoint = KEYS[3]  -- list: the manifest, and then the engine's snapshot in chunks
local token = ARGV[2]

local FENCED, EMPTIED = -2, -1

local function parse(value)
  local holder, claim, serial = string.match(value or '', '^(%x+):(%d+):(%d+)$')
  return holder, tonumber(claim), tonumber(serial)
end

-- False if Redis takes no writes at all, as with a full disk. No other worker can save then, so scoring may go on.
local function take(claim, serial)
  redis.pcall('DEL', owner)
  local reply = redis.pcall('SET', owner, string.format('%s:%.0f:%d', token, claim, serial))
  if reply.err and string.find(reply.err, '^READONLY') then
    error(reply)
  end
  return not reply.err
end

-- The caller's last serial that Redis has. It is 0 if Redis names an earlier owner, as an older copy of it does.
local function standing(claim, replaced)
  local value = redis.call('GET', owner)
  local holder, its_claim, serial = parse(value)
  if not value then
    return EMPTIED
  elseif holder == token then
    return serial
  elseif value == replaced or (holder and its_claim < tonumber(claim)) then
    return 0
  end
  return FENCED
end

local run = {}

function run.claim()
  local replaced, now = redis.call('GET', owner) or '', redis.call('TIME')
  -- Microseconds rather than a count, so that claims stay in order when some are lost.
  local claim = math.max(now[1] * 1e6 + now[2], (select(2, parse(replaced)) or 0) + 1)
  return {claim, replaced, take(claim, 1) and 1 or 0}
end

function run.verify(claim, replaced)
  local serial = standing(claim, replaced)
  if serial == 0 then
    take(claim, 0)
  end
  return serial
end

function run.swap(claim, replaced, next_serial, parts)
  local serial = standing(claim, replaced)
  if serial == FENCED then
    redis.call('DEL', draft)
  elseif redis.call('LLEN', draft) ~= tonumber(parts) then
    return redis.error_reply('a checkpoint was lost while it was being written')
  else
    redis.call('RENAME', draft, checkpoint)
    redis.call('PERSIST', checkpoint)
    take(claim, next_serial)
  end
  return serial
end

return run[ARGV[1]](unpack(ARGV, 3))
