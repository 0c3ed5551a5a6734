"""How long results have waited in the subscriptions' queues, which shows trouble long before a cap does."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lexstream.workers.settings.subscriptions import Subscription
from lexstream.workers.subscriptions.kombu_queue import SENT
from lexstream.workers.subscriptions.stream_queue import PASSED_OVER

# For each [stream, its groups that were passed over, how many entries wait or else 0]: the age of the oldest
# that waits, and the number of groups.
OLDEST = """
local now = redis.call('TIME')[1]
local function age(id) return math.max(0, now - math.floor(tonumber(string.match(id, '^%d+')) / 1000)) end
local function first_age(stream, start)
  local entry = redis.call('XRANGE', stream, start, '+', 'COUNT', 1)[1]
  return entry and age(entry[1]) or 0
end

local function oldest(stream, passed_over, waiting)
  if redis.call('TYPE', stream).ok ~= 'stream' then return {0, 1} end
  if waiting > 0 then
    local sent = redis.call('XREVRANGE', stream, '+', '-', 'COUNT', waiting)
    return {#sent > 0 and age(sent[#sent][1]) or 0, 1}
  end
  local groups = redis.call('XINFO', 'GROUPS', stream)
  local seconds = #groups == 0 and first_age(stream, '-') or 0
  for _, listed in ipairs(groups) do
    local group = {}
    for number = 1, #listed, 2 do group[listed[number]] = listed[number + 1] end
    if redis.call('HEXISTS', passed_over, group.name) == 0 then
      local pending = group.pending > 0 and age(redis.call('XPENDING', stream, group.name)[2]) or 0
      seconds = math.max(seconds, pending, first_age(stream, '(' .. group['last-delivered-id']))
    end
  end
  return {seconds, #groups}
end

local found = {}
for number, queue in ipairs(cjson.decode(ARGV[1])) do found[number] = oldest(unpack(queue)) end
return found
"""


class Wait(NamedTuple):
    """The oldest result that a subscriber has yet to acknowledge."""

    seconds: int = 0
    has_reader: bool = True  # false only of a stream that no consumer group has ever joined


def waits(redis: Any, subscriptions: Sequence[Subscription], unread: Mapping[str, int]) -> dict[str, Wait]:
    """By name, in one request. A broker tells no ages, so the notes of what it was sent are counted back."""
    waiting = [each for each in subscriptions if unread.get(each.name)]
    queues = [
        [SENT + each.name, "", unread[each.name]]
        if each.transport == "kombu"
        else [each.address, PASSED_OVER + each.name, 0]
        for each in waiting
    ]
    found = dict.fromkeys((each.name for each in subscriptions), Wait())
    for each, (seconds, groups) in zip(waiting, redis.eval(OLDEST, 0, json.dumps(queues)), strict=True):
        found[each.name] = Wait(seconds, has_reader=groups > 0 or each.transport != "stream")
    return found
