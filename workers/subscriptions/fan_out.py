"""Adds results to many streams in one request, which carries each result once."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from more_itertools import chunked

from lexstream.workers.settings.subscriptions import Subscription
from lexstream.workers.subscriptions.stored import ENROLLED
from lexstream.workers.subscriptions.stream_queue import HELD, KEPT_AFTER_READING

STREAMS_AT_ONCE = 250  # Redis serves nobody else meanwhile
KEPT_IN_ALL, FEWEST_KEPT = 100_000, 20  # entries that have been read, in all streams together and in each

# ARGV[1] lists the streams, and the rest are the pieces that their messages are made of.
ADD = """
local function crosses(before, after, step) return math.floor(before / step) < math.floor(after / step) end

local function add(name, mark, cap, cap_bytes, kept, pieces)
  local enrolled = redis.call('HGET', KEYS[1], name) or ''
  if mark ~= name and mark ~= name .. '#' .. enrolled then return 'outdated' end
  local stream = 'lexstream.' .. name
  local length = redis.pcall('XLEN', stream)
  local held = length == 0 and 0 or tonumber(redis.call('HGET', KEYS[2], name))
  if type(length) ~= 'number' or not held then return 'unsure' end
  local new_length, new_held = length + #pieces / 2, held
  for _, piece in ipairs(pieces) do new_held = new_held + #ARGV[piece] end
  if new_length > cap or new_held > cap_bytes then return 'unsure' end
  for number = 1, #pieces, 2 do
    local reply = redis.pcall('XADD', stream, '*', 'json', ARGV[pieces[number]] .. ARGV[pieces[number + 1]])
    if type(reply) ~= 'string' then return 'unsure' end
  end
  redis.call('HSET', KEYS[2], name, string.format('%d', new_held))
  if crosses(length, new_length, math.min(kept, cap / 4)) then return 'grown' end
  return crosses(held, new_held, cap_bytes / 4) and 'grown' or 'sent'
end

local outcomes = {}
for number, stream in ipairs(cjson.decode(ARGV[1])) do outcomes[number] = add(unpack(stream)) end
return outcomes
"""


class Message(NamedTuple):
    """A result's JSON, which subscriptions share, and what one of them gets in place of its last brace."""

    shared: bytes
    ending: bytes

    def __bytes__(self) -> bytes:
        return self.shared[:-1] + self.ending


class FanOut(NamedTuple):
    """What became of each stream, by subscription. One that is not named must be measured first."""

    sent: set[str]
    to_tidy: set[str]  # of those, the ones that have grown enough to be rid of what has been read
    outdated: set[str]  # the subscription has been removed meanwhile, or Redis wiped


def add_to_streams(redis: Any, streams: Sequence[tuple[Subscription, list[Message]]], among: int) -> FanOut:
    """A stream gets all its messages if they surely fit, or else none. `among` counts all subscriptions."""
    kept = max(FEWEST_KEPT, min(KEPT_AFTER_READING, KEPT_IN_ALL // max(among, 1)))
    outcomes: dict[str, bytes] = {}
    for some in chunked(streams, STREAMS_AT_ONCE):
        replies = redis.eval(ADD, 2, ENROLLED, HELD, *_arguments(some, kept))
        outcomes |= {subscription.name: reply for (subscription, _), reply in zip(some, replies, strict=True)}

    def names(*wanted: bytes) -> set[str]:
        return {name for name, outcome in outcomes.items() if outcome in wanted}

    return FanOut(names(b"sent", b"grown"), names(b"grown"), names(b"outdated"))


def _arguments(streams: Sequence[tuple[Subscription, list[Message]]], kept: int) -> list[bytes]:
    pieces: list[bytes] = []
    places: dict[bytes, int] = {}  # in ARGV

    def place(piece: bytes, end: int | None) -> int:
        if piece not in places:
            pieces.append(piece[:end])
            places[piece] = len(pieces) + 1
        return places[piece]

    listed = []
    for each, messages in streams:
        made_of = [
            number for shared, ending in messages for number in (place(shared, -1), place(ending, None))
        ]
        listed.append([each.name, each.mark, each.cap, each.cap_bytes, kept, made_of])
    return [json.dumps(listed).encode(), *pieces]
