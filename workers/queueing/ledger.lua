-- The ledger's transitions. ARGV is an operation's name, its arguments as JSON and the last revision
-- that the caller saw.
--
-- Keys, all under `lexstream:`
--   format            The ledger's format version. Absent until it has been built from the store.
--   migrated          Set once `migrate` has run.
--   present:<source>  Hash: id -> fingerprint, of every document believed to exist.
--   history           Hash: id -> [last sequence, model names...].
--   work              Hash: id -> item, for unfinished documents. Each is waiting, refused or in one chunk.
--   opened            Sorted set: unfinished ids, by the time they were recorded.
--   waiting:<lane>    Sorted set: ids in no chunk, by the time they may go. In `ocr`, live ones by size.
--   refused           Sorted set: ids whose objects the store refuses, by when they are tried again.
--   stuck             Hash: id -> cause, for those that are refused, or deferred again and again.
--   chunks            Hash: chunk id -> chunk.
--   chunks:<lane>     Set: the lane's chunk ids.
--   blob:<chunk>      Hash: what one stage leaves for the next.
--   claimed           Hash: queue -> when the newest work claimed from it was queued.
--   ocr-unattended    Since when a large file has been queued while no OCR worker took anything.
--   relist            A number that changes when a listing is wanted at once.
--   swept             When the sweep last ran.
--   totals            Hash: "type|model|language|cause" -> results published.
--   finished:<minute> Documents finished in that minute.
--   server, revision  Redis's run id, and a number that rises with each report. They show an older copy.
--   reported          When a stage last reported, by the earlier of its clock and Redis's.
--   older             Hash: `since` when this copy lacks what happened, and how often that was `noticed`.
--   writes            List: one archived result of each chunk, for the producer to find in the store.
--   store-older       Set from finding one of those absent until all documents have been queued.
--   controls          Pauses and marked uploads: see controls.py.
--   missed, catch-up  Subscriptions that are behind: see subscriptions/undelivered.py.
--   roster, enrolled  The stored subscriptions: see subscriptions/stored.py.
--   decided           Documents that may have decisions: see decisions/records.py.
--   related, of-act   The results that name each act, and its own: see archive/timeline.py.
--   held:<source>     Withdrawals on hold: see producers/withdrawals.py.
--   recalled          The inbox for which former inboxes' documents were recalled: see producers/reconciling.py.

local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function call(command, key, ...) return redis.call(command, 'lexstream:' .. key, ...) end
local function save(hash, field, value) call('HSET', hash, field, cjson.encode(value)) end
local function load(hash, field)
  local json = call('HGET', hash, field)
  return json and cjson.decode(json) or nil
end

local function add_names(list, names)
  for _, name in ipairs(names) do
    local known = false
    for _, other in ipairs(list) do known = known or other == name end
    if not known then list[#list + 1] = name end
  end
  return list
end

local function remember(id, sequence, models)
  local history = load('history', id) or {0}
  history[1] = math.max(history[1], sequence)
  save('history', id, add_names(history, models))
end

local function waiting_set(item) return 'waiting:' .. (item.ocr and 'ocr' or item.lane) end

local function wait(id, item, delay)
  item.chunk, item.again = nil, nil
  save('work', id, item)
  -- A size is less than any time, so live slow work goes first, and the smallest of it first.
  local rank = item.ocr and item.lane == 'live' and delay == 0 and item.size or now + delay
  call('ZADD', waiting_set(item), rank, id)
end

local function finish(id, item, fingerprint)
  call('HDEL', 'stuck', id)
  if item.again then
    call('ZADD', 'opened', now, id)
    return wait(id, {
      source = item.source, lane = item.lane, size = item.size, redo = item.redo, gone = item.gone, since = now,
    }, 0)
  end
  if fingerprint == '' then call('HDEL', 'present:' .. item.source, id)
  else call('HSET', 'present:' .. item.source, id, fingerprint) end
  call('HDEL', 'work', id)
  call('ZREM', 'opened', id)
end

local function defer(id, item, args)
  item.deferrals = (item.deferrals or 0) + 1
  local cause = (args.causes or {})[id]
  if cause and item.deferrals >= args.stuck_after then call('HSET', 'stuck', id, cause) end
  wait(id, item, args.delays[math.min(item.deferrals, #args.delays)])
end

-- It takes no room in a lane and does not age the backlog, however many there are and however long it lasts.
local function refuse(id, item, args)
  call('HSET', 'stuck', id, args.causes[id])
  if args.done[id] then item.token = nil end  -- published, so no write is in doubt
  if item.again then return wait(id, item, 0) end
  item.chunk, item.refusals = nil, (item.refusals or 0) + 1
  save('work', id, item)
  call('ZREM', 'opened', id)
  call('ZADD', 'refused', now + math.min(1000 * 2 ^ math.min(item.refusals, 30), args.longest_refusal), id)
end

local function reopen(id, item)
  if call('ZREM', 'refused', id) == 0 then return end
  item.since = now
  call('ZADD', 'opened', now, id)
end

-- Only a crash while alone counts. The scattered delay keeps a bystander from meeting the same poison again.
local function crash(id, item, chunk)
  if #chunk.ids == 1 then item.crashes = (item.crashes or 0) + 1 end
  item.alone = true
  wait(id, item, (item.crashes or 0) * (tonumber(redis.sha1hex(id .. now):sub(1, 3), 16) % 2000))
end

local function drop(chunk)
  call('HDEL', 'chunks', chunk.chunk)
  call('SREM', 'chunks:' .. chunk.lane, chunk.chunk)
  call('UNLINK', 'blob:' .. chunk.chunk)
end

local function held(args)
  local chunk = load('chunks', args.chunk)
  return chunk and chunk.holder == args.holder and chunk or nil
end

local function fill(lane, name, args)
  local ids, bytes = {}, 0
  for _, id in ipairs(call('ZRANGEBYSCORE', 'waiting:' .. lane, 0, now, 'LIMIT', 0, args.chunk_documents)) do
    local item = load('work', id)
    local alone = item.alone or item.ocr
    bytes = bytes + item.size
    if #ids > 0 and (alone or bytes > args.chunk_bytes) then break end
    ids[#ids + 1] = id
    item.chunk = name
    save('work', id, item)
    call('ZREM', 'waiting:' .. lane, id)
    if alone then break end
  end
  return ids
end

-- The OCR lane's chunks that have yet to be read: how many are in hand, and those queued with a large file.
local function slow_reading()
  local state = {in_hand = 0, queued = {}}
  for _, name in ipairs(call('SMEMBERS', 'chunks:ocr')) do
    local chunk = load('chunks', name)
    if chunk.stage == 'prepare' then
      state.is_taken_over = true
    elseif chunk.stage == 'ocr' and chunk.holder then
      state.in_hand = state.in_hand + 1
    elseif chunk.stage == 'ocr' and load('work', chunk.ids[1]).large then
      state.queued[#state.queued + 1] = chunk
    end
  end
  return state
end

-- Nothing overtakes in the broker, so large files go there only as fast as workers take them.
local function must_hold_back_large()
  local id = call('ZRANGEBYSCORE', 'waiting:ocr', 0, now, 'LIMIT', 0, 1)[1]
  if not (id and load('work', id).large) then return false end
  local reading = slow_reading()
  return #reading.queued > reading.in_hand
end

-- An installation without scans may run no OCR worker. Then `prepare` takes large files, one at a time.
local function take_over_large(patience)
  local reading = slow_reading()
  local chunk = reading.queued[1]
  if reading.in_hand > 0 or reading.is_taken_over or not chunk then return nil end
  call('SETNX', 'ocr-unattended', now)
  if now - call('GET', 'ocr-unattended') < patience then return nil end
  chunk.stage, chunk.queued_at = 'prepare', now
  save('chunks', chunk.chunk, chunk)
  return {chunk = chunk.chunk, lane = chunk.lane, stage = chunk.stage}
end

-- A restart or a failover may bring back a copy that lacks the last seconds, or more.
local function notice_older_copy(seen_revision)
  local info = redis.pcall('INFO', 'server')
  local server = type(info) == 'string' and info:match('run_id:(%x+)') or 'unknown'
  local known, revision = call('GET', 'server'), tonumber(call('GET', 'revision') or 0)
  if known == server and seen_revision <= revision then return end
  if known and call('EXISTS', 'format') == 1 then
    call('HSETNX', 'older', 'since', call('GET', 'reported') + 1)
    call('HINCRBY', 'older', 'noticed', 1)
  end
  call('SET', 'server', server)
  call('SET', 'revision', math.max(revision, seen_revision, now))
  call('SETNX', 'reported', now)
end

-- After the clock was set back, nothing may wait for a time that it had already reached.
local function pull_back_times(lease)
  local future = now + math.max(2 * lease, 60000)
  for _, chunk in ipairs(call('HVALS', 'chunks')) do
    chunk = cjson.decode(chunk)
    if math.max(chunk.queued_at, chunk.deadline or 0) > future then
      chunk.queued_at, chunk.deadline = now, chunk.deadline and now + lease
      save('chunks', chunk.chunk, chunk)
    end
  end
  for _, queued_at in ipairs(call('HVALS', 'claimed')) do
    if tonumber(queued_at) > future then call('DEL', 'claimed') end
  end
  if tonumber(call('GET', 'ocr-unattended') or 0) > future then call('DEL', 'ocr-unattended') end
  for _, set in ipairs({'opened', 'waiting:live', 'waiting:backfill', 'waiting:ocr'}) do
    for _, id in ipairs(call('ZRANGEBYSCORE', set, future, '+inf', 'LIMIT', 0, 1000)) do
      call('ZADD', set, now, id)
    end
  end
end

-- Runs once. After a rollback to the first release, `refused` may still name documents that it took up.
local function migrate()
  if call('SETNX', 'migrated', 1) == 0 then return end
  for _, id in ipairs(call('ZRANGE', 'refused', 0, -1)) do
    local item = load('work', id)
    if not item or item.chunk or call('ZSCORE', waiting_set(item), id) then
      call('ZREM', 'refused', id)
      call('HDEL', 'stuck', id)
    end
  end
end

local operations = {}

function operations.record(args)
  if call('GET', 'format') ~= tostring(args.format) then return nil end
  local present = 'present:' .. args.source
  for _, seen in ipairs(args.hints) do
    local item = load('work', seen.id)
    if not item then
      item = {source = args.source, lane = args.lane, since = now, size = 0, backfill = seen.backfill}
      call('ZADD', 'opened', now, seen.id)
    end
    if item.refusals then reopen(seen.id, item) end
    if seen.gone then
      call('HDEL', present, seen.id)
      item.gone = true
    end
    if seen.fingerprint and seen.fingerprint ~= call('HGET', present, seen.id) then
      call('HSET', present, seen.id, seen.fingerprint)
      item.crashes = nil  -- other content, a clean slate
    end
    item.size = seen.size or item.size
    if args.redo then item.redo = add_names(item.redo or {}, args.redo) end
    if args.lane == 'live' and item.lane ~= 'live' then
      call('ZREM', 'waiting:' .. item.lane, seen.id)
      item.lane = 'live'
    end
    if item.chunk then
      item.again = true  -- its worker may already have read the object
      save('work', seen.id, item)
    else
      wait(seen.id, item, 0)
    end
  end
  return true
end

function operations.restore(args)
  for _, result in ipairs(args.results) do
    remember(result.id, result.sequence, {result.model})
    if result.source then call('HSETNX', 'present:' .. result.source, result.id, '') end
  end
end

function operations.finish_building(args)
  call('SET', 'relist', now)  -- a count that starts again might equal the one from before the wipe
  return call('DEL', args.marker) == 1 and call('SET', 'format', args.format) and true
end

function operations.older(args)
  if args.repaired and call('HGET', 'older', 'noticed') == args.repaired then call('DEL', 'older') end
  return call('EXISTS', 'older') == 1 and call('HMGET', 'older', 'since', 'noticed')
end

function operations.dispatch(args)
  if cjson.decode(call('GET', 'controls') or '{}').intake_paused then return {} end
  local chunks = {take_over_large(args.lease)}
  for _, lane in ipairs({'live', 'backfill', 'ocr'}) do
    while call('SCARD', 'chunks:' .. lane) < args.max_chunks do
      if lane == 'ocr' and must_hold_back_large() then break end
      local name = args.nonce .. '-' .. #chunks
      local ids = fill(lane, name, args)
      if #ids == 0 then break end
      local stage = lane == 'ocr' and 'ocr' or 'prepare'
      save('chunks', name, {chunk = name, lane = lane, stage = stage, ids = ids, queued_at = now})
      call('SADD', 'chunks:' .. lane, name)
      chunks[#chunks + 1] = {chunk = name, lane = lane, stage = stage}
    end
  end
  return chunks
end

-- One claim wins, so a message may safely be sent any number of times.
function operations.claim(args)
  local chunk = load('chunks', args.chunk)
  if not chunk or chunk.stage ~= args.stage or (chunk.holder or args.holder) ~= args.holder then return nil end
  chunk.holder, chunk.deadline = args.holder, now + args.lease
  save('chunks', args.chunk, chunk)
  if chunk.stage == 'ocr' then call('DEL', 'ocr-unattended') end
  if chunk.queued_at > tonumber(call('HGET', 'claimed', args.queue) or 0) then
    call('HSET', 'claimed', args.queue, chunk.queued_at)
  end
  return chunk
end

function operations.items(args)
  local items, unrecorded = {}, {}
  if call('EXISTS', 'older') == 1 then  -- the archive may hold a result of any model that is in use
    for _, labels in ipairs(call('HKEYS', 'totals')) do add_names(unrecorded, {labels:match('^[^|]*|([^|]+)')}) end
  end
  for _, id in ipairs(args.ids) do
    local item = load('work', id)
    if item then
      local history = load('history', id) or {0}
      local last = table.remove(history, 1)
      add_names(history, unrecorded)
      items[#items + 1] = {
        id = id, since = item.since, models = #history > 0 and history or nil, redo = item.redo,
        backfill = item.backfill, large = item.large, gone = item.gone, crashes = item.crashes,
        interrupted = item.token ~= nil, sequence = item.token and (item.before or 0) or last,
      }
    end
  end
  return items
end

function operations.renew(args)
  local chunk = held(args)
  if not chunk then return false end
  chunk.deadline = now + args.lease
  save('chunks', args.chunk, chunk)
  return true
end

-- Written ahead of the archive. A second attempt at the same results gets the same sequence.
function operations.commit(args)
  if not held(args) then return nil end
  local sequences = {}
  for number, write in ipairs(args.writes) do
    local item = load('work', write.id)
    if item.token ~= write.token or item.sequence < write.floor then
      local last = (load('history', write.id) or {0})[1]
      if not item.token then item.before = last end
      item.token, item.sequence = write.token, math.max(now, last + 1, write.floor + 1)
      save('work', write.id, item)
    end
    if #write.models > 0 then remember(write.id, item.sequence, write.models) end
    sequences[number] = item.sequence
  end
  return sequences
end

function operations.settle(args)
  local chunk = held(args)
  -- If only the reply to an earlier call was lost, its worker must still publish what it kept.
  if not chunk then return held({chunk = args.keep_as, holder = args.holder}) ~= nil end
  local fates, remaining, finished = {}, {}, 0
  for _, fate in ipairs({'deferred', 'refused', 'crashed', 'needs_ocr', 'kept'}) do
    for _, id in ipairs(args[fate] or {}) do fates[id] = fate end
  end
  for _, id in ipairs(chunk.ids) do
    if fates[id] == 'refused' then
      refuse(id, load('work', id), args)
    elseif args.done[id] then
      finish(id, load('work', id), args.done[id])
      finished = finished + 1
    elseif fates[id] == 'crashed' then
      crash(id, load('work', id), chunk)
    elseif fates[id] == 'needs_ocr' or args.large[id] then
      local item = load('work', id)
      item.ocr, item.large, item.size = true, args.large[id] and true, args.large[id] or item.size
      wait(id, item, 0)
    elseif fates[id] == 'deferred' or not (fates[id] or args.next_stage) then
      defer(id, load('work', id), args)
    elseif not fates[id] then
      remaining[#remaining + 1] = id
    end
  end
  for labels, count in pairs(args.totals) do call('HINCRBY', 'totals', labels, count) end
  call('INCR', 'revision')
  call('SET', 'reported', math.min(now, args.clock))
  if args.written then
    call('RPUSH', 'writes', cjson.encode(args.written))
    call('LTRIM', 'writes', -10000, -1)
  end
  if finished > 0 then
    local minute = 'finished:' .. math.floor(now / 60000)
    call('INCRBY', minute, finished)
    call('EXPIRE', minute, 600)
  end
  if #args.kept > 0 then
    save('chunks', args.keep_as, {
      chunk = args.keep_as, lane = chunk.lane, stage = 'publish', ids = args.kept, queued_at = now,
      holder = args.holder, deadline = now + args.lease,
    })
    call('SADD', 'chunks:' .. chunk.lane, args.keep_as)
  end
  if #remaining == 0 then
    drop(chunk)
  else
    save('chunks', chunk.chunk,
      {chunk = chunk.chunk, lane = chunk.lane, stage = args.next_stage, ids = remaining, queued_at = now})
  end
  return true
end

function operations.expire(args)
  -- After a gap Redis may have been down, so that nobody could renew: give the living time to.
  local gap = now - tonumber(call('GET', 'swept') or now) > args.lease / 2
  call('SET', 'swept', now)
  pull_back_times(args.lease)
  local expired = {}
  for _, json in ipairs(call('HVALS', 'chunks')) do
    local chunk = cjson.decode(json)
    if chunk.holder and gap then
      chunk.deadline = math.max(chunk.deadline, now + args.lease / 2)
      save('chunks', chunk.chunk, chunk)
    elseif chunk.holder and chunk.deadline < now then
      for _, id in ipairs(chunk.ids) do crash(id, load('work', id), chunk) end
      drop(chunk)
      expired[#expired + 1] = chunk
    end
  end
  return expired
end

-- A time further ahead than any delay was set before the clock went back.
function operations.retry_refused(args)
  migrate()
  local room = math.min(args.at_most, args.max_backlog - call('ZCARD', 'waiting:backfill'))
  for _, range in ipairs(room > 0 and {{0, now}, {now + args.longest_refusal + 1, '+inf'}} or {}) do
    for _, id in ipairs(call('ZRANGEBYSCORE', 'refused', range[1], range[2], 'LIMIT', 0, room)) do
      local item = load('work', id)
      reopen(id, item)
      item.lane = 'backfill'
      wait(id, item, 0)
    end
  end
end

function operations.requeue(args)
  local chunk = load('chunks', args.chunk)
  if chunk and not chunk.holder then
    chunk.queued_at = now
    save('chunks', args.chunk, chunk)
  end
end

notice_older_copy(tonumber(ARGV[3]))
local value = operations[ARGV[1]](cjson.decode(ARGV[2]))
return cjson.encode({value = value, revision = tonumber(call('GET', 'revision'))})
