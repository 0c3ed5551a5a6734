"""Keeps a SQLite table of every document's current labels.

python sql_subscriber.py redis://localhost:6379/0 labels.db
"""

import json
import sqlite3
import sys
import time

import redis

STREAM, GROUP, CONSUMER = "lexstream.results", "sql", "sql-1"

# Withdrawn rows stay, so that an older result that arrives late cannot bring a document back.
SCHEMA = """
CREATE TABLE IF NOT EXISTS results (
    document TEXT, model TEXT, sequence INTEGER, type TEXT, labels TEXT, PRIMARY KEY (document, model)
);
CREATE VIEW IF NOT EXISTS current AS
SELECT * FROM results AS r WHERE type != 'withdrawn' AND NOT (
    model = '' AND sequence < (SELECT max(sequence) FROM results WHERE document = r.document)
);
"""
# The highest sequence wins, which also drops repeats.
UPSERT = """
INSERT INTO results VALUES (?, ?, ?, ?, ?) ON CONFLICT (document, model) DO UPDATE
SET sequence = excluded.sequence, type = excluded.type, labels = excluded.labels
WHERE excluded.sequence > results.sequence
"""


def store(database: sqlite3.Connection, result: dict) -> None:
    if result["type"] in ("classified", "rejected", "withdrawn"):  # later releases may add types
        model = result["model"]["name"] if result["model"] else ""
        labels = json.dumps([label["id"] for label in result["labels"]])
        database.execute(
            UPSERT, (result["document"]["id"], model, result["sequence"], result["type"], labels)
        )


def consume(client: redis.Redis, database: sqlite3.Connection) -> None:
    if not client.exists(STREAM) or GROUP not in [group["name"] for group in client.xinfo_groups(STREAM)]:
        client.xgroup_create(STREAM, GROUP, id="0", mkstream=True)
    while True:
        for start in ("0", ">"):  # first what an earlier run took and never acknowledged
            for _, entries in client.xreadgroup(GROUP, CONSUMER, {STREAM: start}, count=100, block=1000):
                with database:
                    for _, fields in entries:
                        store(database, json.loads(fields["json"]))
                if entries:
                    client.xack(STREAM, GROUP, *(entry_id for entry_id, _ in entries))


def main(url: str, path: str) -> None:
    database = sqlite3.connect(path)
    database.executescript(SCHEMA)
    client = redis.Redis.from_url(url, decode_responses=True, protocol=2)
    while True:
        try:
            consume(client, database)
        except redis.RedisError as error:  # Redis is down, or was wiped along with the group
            print(f"Trying again: {error}", file=sys.stderr)
            client.connection_pool.disconnect()  # after a failover, only a new one finds the primary
            time.sleep(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
