"""Hands in versions of an act, and says what a subscriber is told of them."""

from tests.support.act_versions import unpacked

ARTICLE_2, ARTICLE_4 = ("2", "amended"), ("4", "added")


def told(result):
    """Its cause, the kind of its arrival unless that is repeated, and the articles that changed."""
    arrival, change = result["arrival"], result["change"]
    segments = change and [(each["number"], each["change"]) for each in change["segments"]]
    return result["cause"], None if arrival["repeated"] else arrival["kind"], segments


def put(bench, key, content):
    (result,) = bench.put(key, content)
    return result


def wipe(bench, redis):
    """Returns the results that are announced again."""
    redis.client.flushall()
    bench.build()
    bench.catch_up()
    return bench.sync()


def stored_words(bench):
    store = bench.services.store
    return b" ".join(unpacked(store.get(entry.key).data) for entry in store.scan("versions/"))
