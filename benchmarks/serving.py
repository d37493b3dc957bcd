"""`python -m benchmarks.serving EXPORT TEXT`: start-up, memory, and the server under load."""

import argparse
import json
import socket
import subprocess
import sys
import time
from asyncio import gather, open_connection
from collections import defaultdict
from pathlib import Path

import numpy as np
import uvloop

from pipeline import Translator
from pipeline.text.lines import read_lines

Answer = tuple[int, float, str | None]  # the line, its seconds, and its translation

_FIRST_TRANSLATION = """
import sys, pipeline
pipeline.Translator(sys.argv[1]).translate([sys.argv[2]])
print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1])
"""


def first_translation(model: Path, line: str) -> str:
    started = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", _FIRST_TRANSLATION, model, line])
    return f"{time.perf_counter() - started:.2f} s, {int(peak) / 1024:.0f} MB"


def offline_rate(translator: Translator, lines: list[str], seconds: float) -> float:
    translated, started = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < seconds:
        translated += len(translator.translate(lines))
    return translated / elapsed


async def client(port: int, bodies: list[bytes], first: int, seconds: float) -> list[Answer]:
    """HTTP by hand: a client library would take more of the shared cores than the server."""
    reader, writer = await open_connection("127.0.0.1", port)
    answers, deadline = list[Answer](), time.perf_counter() + seconds
    while (started := time.perf_counter()) < deadline:
        line = (first + len(answers)) % len(bodies)
        head = b"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
        writer.write(head % len(bodies[line]) + bodies[line])
        length = int((await reader.readuntil(b"\r\n\r\n")).split(b"content-length:")[1].split()[0])
        translation = json.loads(await reader.readexactly(length)).get("translatedText")
        answers.append((line, time.perf_counter() - started, translation))
    writer.close()
    return answers


async def load(port: int, bodies: list[bytes], clients: int, seconds: float) -> list[Answer]:
    firsts = (number * len(bodies) // clients for number in range(clients))
    results = await gather(*(client(port, bodies, first, seconds) for first in firsts))
    return [answer for answers in results for answer in answers]


def count_mixed_up(answers: list[Answer], expected: list[str]) -> int:
    """Answers that another line also got. A shortlist lets wording vary, so they need not match."""
    receivers = defaultdict(set)
    for line, text in (*enumerate(expected), *((line, text) for line, _, text in answers)):
        receivers[text].add(line)
    return sum(
        text not in (None, expected[line]) and len(receivers[text]) > 1 for line, _, text in answers
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("text", type=Path, help="source sentences, one a line")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    lines = list(read_lines(options.text))
    print(
        "From starting Python to a first translation:", first_translation(options.model, lines[0])
    )
    translator = Translator(options.model)
    expected = translator.translate(lines)
    # Before and after, since a shared machine's speed drifts.
    before = offline_rate(translator, lines, options.seconds / 2)
    direction = {"source": translator.source, "target": translator.target}
    bodies = [json.dumps({"q": line, **direction}).encode() for line in lines]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "pipeline.cli", "serve", f"--model={options.model}"]
    with subprocess.Popen([*command, f"--port={port}"], stdout=subprocess.PIPE) as server:
        try:
            next(iter(server.stdout or ()))  # it prints its address once it listens
            answers = uvloop.run(load(port, bodies, options.clients, options.seconds))
        finally:
            server.terminate()
    offline = (before + offline_rate(translator, lines, options.seconds / 2)) / 2
    served = len(answers) / options.seconds
    p50, p99 = np.percentile([seconds for _, seconds, _ in answers], [50, 99]) * 1000
    print(f"Sentences/s: {offline:,.0f} offline, {served:,.0f} served ({served / offline:.0%})")
    print(f"Latency: p50 {p50:.0f} ms, p99 {p99:.0f} ms")
    errors = sum(text is None for _, _, text in answers)
    print(
        f"{len(answers):,} requests, {errors} errors, {count_mixed_up(answers, expected)} mixed up"
    )
    reworded = sum(text != expected[line] for line, _, text in answers) / len(answers)
    print(f"{reworded:.0%} worded differently from offline")


if __name__ == "__main__":
    main()
