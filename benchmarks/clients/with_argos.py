"""Installs a package, and translates with Argos and through a LibreTranslate that serves it.

It is meant to run with no network, in which LibreTranslate's port is free.
"""

import json
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path
from urllib.error import URLError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from argostranslate import package, translate

PORT = 5000
START_SECONDS = 180


def ask_libretranslate(line: str) -> str:
    form = urlencode({"q": line, "source": "en", "target": "de"}).encode()
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{PORT}/translate", form) as answer:
        return str(json.load(answer)["translatedText"])


def through_libretranslate(lines: list[str]) -> list[str]:
    command = [str(Path(sys.executable).with_name("libretranslate")), f"--port={PORT}"]
    with subprocess.Popen([*command, "--load-only=en,de"], stdout=sys.stderr) as server:
        try:
            for _ in range(START_SECONDS):
                try:
                    ask_libretranslate("A dog.")
                    break
                except URLError:
                    time.sleep(1)
            return [ask_libretranslate(line) for line in lines]
        finally:
            server.terminate()


def main() -> None:
    job = json.load(sys.stdin)
    package.install_from_path(job["package"])
    answers: dict[str, object] = {
        "Argos": [translate.translate(line, "en", "de") for line in job["lines"]]
    }
    if job["serve"]:
        answers[f"LibreTranslate {version('libretranslate')}"] = through_libretranslate(
            job["lines"]
        )
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()
