"""`python -m benchmarks.serving EXPORT TEXT`: start-up, memory, and the server under load."""

import argparse
import json
import socket
import subprocess
import sys
import time
from asyncio import gather, open_connection
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

import numpy as np
import uvloop

from pipeline import Translator
from pipeline.text.lines import read_lines

PROTOCOLS = ("LibreTranslate", "DeepL", "OPUS-CAT")
ROUNDS = 6  # the protocols take turns, since a shared machine's speed drifts
# This script prints its peak memory in kilobytes.
_FIRST_TRANSLATION = """
import sys, pipeline
pipeline.Translator(sys.argv[1]).translate([sys.argv[2]])
print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1])
"""


class Answer(NamedTuple):
    line_number: int
    seconds: float
    translation: str | None  # None if the server answered with an error


def cost_of_first_translation(model: Path, line: str) -> str:
    started = time.perf_counter()
    kilobytes = subprocess.check_output([sys.executable, "-c", _FIRST_TRANSLATION, model, line])
    return f"{time.perf_counter() - started:.2f} s, {int(kilobytes) / 1024:.0f} MB"


def offline_rate(translator: Translator, lines: list[str], seconds: float) -> float:
    translated = 0
    started = time.perf_counter()
    while time.perf_counter() - started < seconds:
        translated += len(translator.translate(lines))
    return translated / (time.perf_counter() - started)


@contextmanager
def running_server(model: Path, *options: str) -> Iterator[int]:
    """Yields the port that it listens on."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        _host, port = probe.getsockname()
    command = [sys.executable, "-m", "pipeline.cli", "serve", f"--model={model}", f"--port={port}"]
    with subprocess.Popen([*command, *options], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            if not server.stdout.readline():  # it prints its address once it listens
                sys.exit("The server did not start.")
            yield port
        finally:
            server.terminate()


def request_for(protocol: str, line: str, source: str, target: str) -> bytes:
    if protocol == "OPUS-CAT":
        query = urlencode({"input": line, "srcLangCode": source, "trgLangCode": target})
        start, body = f"GET /MTRestService/TranslateJson?tokenCode=0&{query}", ""
    elif protocol == "DeepL":
        fields = {"text": [line], "source_lang": source, "target_lang": target}
        start, body = "POST /v2/translate", json.dumps(fields)
    else:
        start, body = "POST /translate", json.dumps({"q": line, "source": source, "target": target})
    head = f"{start} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    return (head + body).encode()


def translation_in(head: bytes, body: bytes) -> str | None:
    if not head.startswith(b"HTTP/1.1 200"):
        return None
    answer = json.loads(body)
    if "translations" in answer:
        return str(answer["translations"][0]["text"])
    return str(answer.get("translatedText") or answer["translation"])


async def run_client(port: int, requests: list[bytes], first: int, seconds: float) -> list[Answer]:
    """It speaks HTTP by hand, since a library would take more of the cores than the server does."""
    reader, writer = await open_connection("127.0.0.1", port)
    answers: list[Answer] = []
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        started = time.perf_counter()
        line_number = (first + len(answers)) % len(requests)
        writer.write(requests[line_number])
        head = await reader.readuntil(b"\r\n\r\n")
        _, _, from_length_on = head.partition(b"content-length:")
        body = await reader.readexactly(int(from_length_on.split()[0]))
        translation = translation_in(head, body)
        answers.append(Answer(line_number, time.perf_counter() - started, translation))
    writer.close()
    return answers


async def run_clients(
    port: int, requests_by_protocol: Sequence[list[bytes]], clients: int, seconds: float
) -> list[Answer]:
    """The clients are dealt out among the protocols."""
    runs = []
    for number in range(clients):
        requests = requests_by_protocol[number % len(requests_by_protocol)]
        runs.append(run_client(port, requests, number * len(requests) // clients, seconds))
    return [answer for answers in await gather(*runs) for answer in answers]


def count_mixed_up(answers: list[Answer], expected: list[str]) -> int:
    """Counts unexpected answers that another line also got, since a shortlist lets wording vary."""
    lines_by_translation: defaultdict[str | None, set[int]] = defaultdict(set)
    for line_number, translation in enumerate(expected):
        lines_by_translation[translation].add(line_number)
    for answer in answers:
        lines_by_translation[answer.translation].add(answer.line_number)
    mixed_up = 0
    for answer in answers:
        is_unexpected = answer.translation not in (None, expected[answer.line_number])
        if is_unexpected and len(lines_by_translation[answer.translation]) > 1:
            mixed_up += 1
    return mixed_up


def print_answers(answers: list[Answer], expected: list[str]) -> None:
    p50, p99 = np.percentile([answer.seconds for answer in answers], [50, 99]) * 1000
    print(f"Latency: p50 {p50:.0f} ms, p99 {p99:.0f} ms")
    errors = sum(answer.translation is None for answer in answers)
    mixed_up = count_mixed_up(answers, expected)
    print(f"{len(answers):,} requests, {errors} errors, {mixed_up} mixed up")
    reworded = sum(answer.translation != expected[answer.line_number] for answer in answers)
    print(f"{reworded / len(answers):.0%} worded differently from offline")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("text", type=Path, help="source sentences, one a line")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    lines = list(read_lines(options.text))
    start_up = cost_of_first_translation(options.model, lines[0])
    print("From starting Python to a first translation:", start_up)

    translator = Translator(options.model)
    expected = translator.translate(lines)
    requests = [
        [request_for(protocol, line, translator.source, translator.target) for line in lines]
        for protocol in PROTOCOLS
    ]
    loads = {"LibreTranslate's API alone": requests[:1], "All three protocols": requests}
    answers: dict[str, list[Answer]] = {name: [] for name in loads}
    # The offline rate is timed before and after, for the same reason as the rounds.
    rate_before = offline_rate(translator, lines, options.seconds / 2)
    with running_server(options.model) as port:
        for _ in range(ROUNDS):
            for name, load in loads.items():
                clients = run_clients(port, load, options.clients, options.seconds / ROUNDS)
                answers[name] += uvloop.run(clients)
    rate_after = offline_rate(translator, lines, options.seconds / 2)

    offline = (rate_before + rate_after) / 2
    print(f"Offline: {offline:,.0f} sentences/s")
    for name in loads:
        served = len(answers[name]) / options.seconds
        print(f"\n{name}: {served:,.0f} sentences/s ({served / offline:.0%} of offline)")
        print_answers(answers[name], expected)


if __name__ == "__main__":
    main()
