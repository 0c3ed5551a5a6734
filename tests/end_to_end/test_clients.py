"""Clients are added while the system runs, and each gets a digest and a feed of exactly its acts."""

import gzip
import json

import feedparser
import httpx

from tests.support.acts import GREEK_LAW
from tests.support.environment import shared
from tests.support.serving import printed_address

RESERVE, DISCLOSURE, VAT, GREEK = "32015D1814", "32014R1030", "32006L0069", "gr:law/2015/4330"
WEEK = [  # each day's files, by their names in the inbox
    {"reserve.html": f"{RESERVE}_2018-04-08", "disclosure.html": f"{DISCLOSURE}_2016-05-26"},
    {"reserve.html": f"{RESERVE}_2023-05-15", "vat.html": f"{VAT}_2007-01-01"},
    {"reserve.html": f"{RESERVE}_2024-01-01", "copy.html": f"{RESERVE}_2023-05-15"},
    {"disclosure-repealed.html": f"{DISCLOSURE}_2021-06-28"},
]
CLIENTS = {
    "environment": (["--label", "15"], {RESERVE: ["new", "amended", "amended"]}),
    "greek": (["--label", "greek-topics:27", "--transport", "digest"], {GREEK: ["new"]}),
    "bank": (["--act", "Regulation (EU) No 1030/2014"], {DISCLOSURE: ["new", "repealed"]}),
}


def test_three_clients_each_get_their_acts_once(new_system, minio, redis):
    law = shared("data/files/greek/fek_A59_2015_law4330.pdf").read_bytes()
    system = new_system(minio=minio, redis=redis, http={"port": 0})
    system.start_roles()
    system.configure(http={"public_url": printed_address(system.start("serve"))})
    system.put("greek-forests.txt", GREEK_LAW)
    system.results(1)
    for name, (options, _) in CLIENTS.items():
        system.run("subscriptions", "add", name, *options)

    system.put("gazette.pdf", law)
    for day in WEEK:
        for key, name in day.items():
            system.put(key, gzip.decompress(shared(f"data/versions/{name}_en.html.gz").read_bytes()))
        system.settle()

    for name, (_, expected) in CLIENTS.items():
        printed = system.run("digest", name, "--since", "7d", "--format", "json").stdout
        entries = [json.loads(line) for line in printed.splitlines()]
        told = [(each["act"], [event["kind"] for event in each["events"]]) for each in entries]
        assert told == list(expected.items())
        address = system.run("subscriptions", "feed", name).stdout.strip()
        feed = feedparser.parse(httpx.get(address, trust_env=False, timeout=60).content)
        assert (feed.bozo, feed.version) == (False, "atom10")
        assert [each.id for each in feed.entries] == [each["id"] for each in entries]
        assert not any(address.partition("key=")[2] in each.output() for each in system.processes)
    for name in ("environment", "bank"):
        assert {each["document"]["act"] for each in system.poll(name)} == CLIENTS[name][1].keys()
