#!/usr/bin/env python3
"""Runs a command while watching the cluster from outside, then prints one JSON line on stderr.

Ten times a second it asks the shop's web service for a page, through a different node each
time, and twice a second it asks the load balancer for the API's health. It also records how
long each node was cordoned. It exits with the command's status or, with --no-drops
before the command, with 1 if a web request failed. With --balancer it keeps off the nodes that
are labelled as excluded from load balancers, as a cloud's does; a run that reboots needs that.
"""

import argparse
import http.client
import itertools
import json
import ssl
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable

HUB = "10.77.0.2"
NODE_PORT = 30080
EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"
finished = threading.Event()
excluded: set[str] = set()
figures: Counter[str] = Counter()
cordoned_seconds: Counter[str] = Counter()


def list_nodes() -> list[dict]:
    reply = subprocess.run(["kubectl", "get", "nodes", "-o", "json", "--request-timeout=3s"], capture_output=True)
    return json.loads(reply.stdout)["items"] if reply.returncode == 0 else []


def address_of(node: dict) -> str:
    return node["status"]["addresses"][0]["address"]


def note_exclusions(nodes: list[dict]) -> None:
    global excluded
    excluded = {address_of(node) for node in nodes if EXCLUDED in node["metadata"]["labels"]}


def answers(connection: http.client.HTTPConnection, path: str) -> bool:
    try:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()


def count_failures(name: str, pause: float, request: Callable[[], bool]) -> None:
    failing_since = None
    while not finished.wait(pause):
        started = time.monotonic()
        figures[f"{name}_requests"] += 1
        if request():
            failing_since = None
            continue
        failing_since = failing_since or started
        figures[f"{name}_failed"] += 1
        key = f"{name}_longest_outage_s"
        figures[key] = max(figures[key], round(time.monotonic() - failing_since))


def watch_cordons() -> None:
    last = time.monotonic()
    while not finished.wait(2):
        nodes = list_nodes()
        if not nodes:
            continue
        note_exclusions(nodes)
        now = time.monotonic()
        cordoned = [node["metadata"]["name"] for node in nodes if node["spec"].get("unschedulable")]
        figures["most_cordoned_at_once"] = max(figures["most_cordoned_at_once"], len(cordoned))
        for name in cordoned:
            cordoned_seconds[name] += now - last
        last = now


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--no-drops", action="store_true")
    parser.add_argument("--balancer", action="store_true")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    nodes = list_nodes()
    note_exclusions(nodes)
    addresses = [address_of(node) for node in nodes]
    if not addresses:
        sys.exit("probe: the cluster does not answer")
    rotation = itertools.cycle(addresses)
    tls = ssl._create_unverified_context()
    figures.update(web_failed=0, api_failed=0)

    def web() -> bool:
        for address in itertools.islice(rotation, len(addresses)):
            if not (options.balancer and address in excluded):
                break
        answered = answers(http.client.HTTPConnection(address, NODE_PORT, timeout=3), "/")
        if not answered:
            print(f"probe: no page through {address} at {time.monotonic() - started:.1f} s", file=sys.stderr)
        return answered

    def api() -> bool:
        return answers(http.client.HTTPSConnection(HUB, 6443, timeout=3, context=tls), "/readyz")

    threads = [
        threading.Thread(target=count_failures, args=("web", 0.1, web)),
        threading.Thread(target=count_failures, args=("api", 0.5, api)),
        threading.Thread(target=watch_cordons),
    ]
    started = time.monotonic()
    for thread in threads:
        thread.start()
    try:
        status = subprocess.call(options.command)
        wall = round(time.monotonic() - started, 1)
    finally:
        finished.set()
    for thread in threads:
        thread.join()
    cordons = {name: round(seconds) for name, seconds in cordoned_seconds.items()}
    print(json.dumps({"exit": status, "wall_s": wall, **figures, "cordoned_s": cordons}), file=sys.stderr)
    if options.no_drops and figures["web_failed"] > 0:
        sys.exit(f"probe: {figures['web_failed']} of {figures['web_requests']} web requests failed")
    return status


sys.exit(main())
