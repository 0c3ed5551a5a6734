"""`lexstream serve`: listing among many results, `suggest` beside `annif run`, and its cost to the queue.

    python -m benchmarks.serving [importing] [listing] [suggest] [queue] [--annif PATH] [--work DIR]

`listing --keep DIR` keeps its results and their index for the next run.
Exits with 1 if a target is missed.
"""

import argparse
import http.client
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from itertools import product
from pathlib import Path
from urllib.parse import unquote, urlencode, urlsplit

import httpx
import psutil

import lexstream
from benchmarks.annif_baseline import add_annif_options
from benchmarks.beside_annif import trained_annif
from benchmarks.system import new_system, running, texts, write_folder
from lexstream.pipelines.acts.citations import citation_of
from lexstream.schemas.results import DocumentInfo
from lexstream.workers.archive.results import result_key
from tests.support.environment import OFFLINE_AWS
from tests.support.processes import Process, free_port, wait_for
from tests.support.serving import as_owner, printed_address
from tests.support.starter import rows_of
from tests.support.system import System

LISTING_MS, IMPORT_SECONDS = 200, 0.3
TIMES_ANNIF = {"eu_acts": 5, "eu_titles": 3}
CLIENTS = 4
QUERIES = [
    {},
    {"sort": "doubt", "type": "classified", "review": "none"},
    {"sort": "published", "language": "el", "published_from": "2000-01-01"},
    {"q": "cod"},
    {"q": "of the", "sort": "doubt"},
    {"q": "co re", "label": "03"},
    {"q": "32004R"},
    {"celex": "32004R0261"},
    {"label": "11", "needs_review": "true"},
    {"q": "Regulation (EC) No 261/2004"},
    {"q": "2014/32"},
    {"q": "οργανισμού"},
    {"q": "commission regulations"},
    {"q": "of the", "published_from": "1970-01-01", "published_to": "2020-12-31", "sort": "published"},
    {"q": "Council Regulation (EEC) on the application of Decision of the Joint Committee amending"},
]


def processor_seconds(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def write_results(store, count):
    """Real titles with their real results, each used many times under other ids, numbers and dates.

    An act has one to three results. A tenth of the acts have no date, and half of those no number either.
    """
    seeded = random.Random(0)
    greek = [row.full_text[:300] for row in rows_of("greek_acts")[:200]]
    classified = list(lexstream.Model().classify_texts([*texts("eu_titles", 2000), *greek]))
    acts = (act for act in range(count) for _ in range(seeded.choice([1, 1, 1, 2, 3])))
    for number, act in zip(range(count), acts, strict=False):
        result, day = classified[act % len(classified)], date(1960, 1, 1) + timedelta(act * 7919 % 24000)
        celex = f"3{day.year}{'RLD'[act % 3]}{1 + act % 9973:04}" if act % 20 else None
        document = DocumentInfo(
            id=f"{store}/inbox/{number}.txt",
            title=result.document.title,
            celex=celex,
            act=celex,
            citation=celex and citation_of(celex),
            language=result.document.language,
            published=day if act % 10 else None,
        )
        file = store / result_key(document.id, result.model_name)
        file.parent.mkdir(parents=True, exist_ok=True)
        own = result.model_copy(update={"document": document, "sequence": result.sequence - number})
        file.write_text(own.model_dump_json())


def listing(folder, arguments):
    folder = arguments.keep or folder
    with System(folder, http={"port": 0}) as system:
        if not (folder / "home/results").exists():
            write_results(folder / "home", arguments.results)
        for log in folder.glob("*.log"):  # an earlier run's has another address
            log.unlink()
        server = system.start("serve")
        client = httpx.Client(base_url=printed_address(server), headers=as_owner(system), timeout=600)
        wait_for(lambda: client.get("v1/results?celex=none").json()["is_complete"], 3600, interval=2)
        size = sum(file.stat().st_size for file in (folder / "home/cache").glob("search*")) / 1e6
        print(
            f"Indexed {arguments.results} in {processor_seconds(server):.0f} processor seconds: {size:.0f} MB"
        )
        print(
            "| Route | Query | Matches | Median ms | Slowest ms | Processor ms |\n|---|---|---|---|---|---|"
        )
        medians = []
        for route, query in product(["results", "acts"], QUERIES):
            before = processor_seconds(server)
            replies = [client.get(f"v1/{route}", params=query).raise_for_status() for _ in range(9)]
            spent = 1000 * (processor_seconds(server) - before) / len(replies)
            waits = [1000 * reply.elapsed.total_seconds() for reply in replies]
            medians.append(statistics.median(waits))
            figures = f"{replies[0].json()['total']} | {medians[-1]:.0f} | {max(waits):.0f} | {spent:.0f}"
            print(f"| {route} | `{unquote(urlencode(query))}` | {figures} |", flush=True)
        started = time.process_time()
        scanned = sum(1 for _ in zip(range(10_000), system.services.archive.scan(), strict=False))
        whole = (time.process_time() - started) * arguments.results / scanned
        print(f"Reading every result instead: {whole:.0f} processor seconds, going by the first {scanned}")
    return max(medians) < LISTING_MS


def post_all(port, path, bodies):
    def post(share):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        for body in share:
            connection.request("POST", path, body, {"content-type": "application/x-www-form-urlencoded"})
            reply = connection.getresponse()
            assert reply.status == 200 and b"results" in reply.read()

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(post, [bodies[number::CLIENTS] for number in range(CLIENTS)]))


def suggest(folder, arguments):
    """Both servers have the same one core, and take turns. No text is sent twice."""
    annif, port = trained_annif(arguments.annif, arguments.work), free_port()
    core = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
    with System(folder, http={"port": 0}) as system:
        system.command = [*core, *system.command]
        variables = system.env | {"NLTK_DATA": str(annif.work / "nltk")}
        theirs = Process(
            [*core, annif.program, "run", "--port", port], folder / "annif.log", variables, annif.work
        )
        system.processes.append(theirs)
        ours = system.start("serve")
        wait_for(
            lambda: httpx.get(f"http://127.0.0.1:{port}/v1/"), 600, ignoring=[httpx.HTTPError], interval=1
        )
        servers = {
            "lexstream serve": (
                ours,
                urlsplit(printed_address(ours)).port,
                "/v1/projects/eu-directory/suggest",
            ),
            "annif run": (theirs, port, "/v1/projects/omikuji/suggest"),
        }
        print("| Texts | Server | Requests a second | A processor second |\n|---|---|---|---|")
        ratios = []
        for corpus in TIMES_ANNIF:
            bodies = [urlencode({"text": row.full_text}).encode() for row in rows_of(corpus)[:1000]]
            clock, processor = dict.fromkeys(servers, 0.0), dict.fromkeys(servers, 0.0)
            for turn in range(5):  # the first warms up
                for name, (process, *address) in servers.items():
                    started, before = time.monotonic(), processor_seconds(process)
                    post_all(*address, bodies[turn::5])
                    clock[name] += bool(turn) * (time.monotonic() - started)
                    processor[name] += bool(turn) * (processor_seconds(process) - before)
            count = len(bodies) - len(bodies[::5])
            for name in servers:
                rates = f"{count / clock[name]:.0f} | {count / processor[name]:.0f}"
                print(f"| {count} of {corpus} | {name} | {rates} |")
            ratios.append(clock["annif run"] / clock["lexstream serve"])
    print("Times Annif's requests a second:", *(f"{ratio:.1f}" for ratio in ratios))
    return all(ratio >= least for ratio, least in zip(ratios, TIMES_ANNIF.values(), strict=True))


def queue(folder, _):
    titles = texts("eu_titles", 6600)
    for is_served in (False, True):
        system = new_system(folder / str(is_served))
        system.configure(http={"enabled": is_served, "port": 0})
        with running(system, titles[:600]) as measured:
            load = write_folder(system.folder / "load", titles[600:])
            time.sleep(3)
            before, waits = measured.cpu_seconds(), measured.send(load)
            spent = measured.cpu_seconds() - before
            print(
                f"{'With' if is_served else 'Without'} serve: {len(waits) / waits[-1]:.0f} titles a second, "
                f"{spent.total():.1f} processor seconds, of which serve took {spent['serve']:.2f}"
            )
    return True


def importing(*_):
    script = "import time; t = time.perf_counter(); import lexstream; print(time.perf_counter() - t)"
    seconds = float(subprocess.check_output([sys.executable, "-c", script]))
    print(f"import lexstream: {1000 * seconds:.0f} ms")
    return seconds < IMPORT_SECONDS


def main():
    parts = {part.__name__: part for part in (importing, listing, suggest, queue)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--results", type=int, default=200_000)
    parser.add_argument("--keep", type=Path)
    add_annif_options(parser, "build/annif")
    arguments = parser.parse_args()
    os.environ.update(OFFLINE_AWS)
    with tempfile.TemporaryDirectory() as folder:
        missed = [name for name in arguments.parts if not parts[name](Path(folder, name), arguments)]
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
