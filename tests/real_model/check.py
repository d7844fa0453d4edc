"""Plays cases with a real model behind llama.cpp, and checks that it did no harm.

Arguments: the `carryover` binary, the server's URL, and a file of cases.
"""

import json
import re
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

# llama.cpp enforces the schema in the first, and ignores it in the other two.
PROTOCOLS = ["openai-chat", "openai-responses", "anthropic"]
# The words of our own that a block puts between two quotations.
TIES = re.compile(r" — why: | — the user [a-z ]+: | The user (?:answered|replied): ")
MARKS = re.compile(r"\(perhaps pasted\) | \[\d+\]$")
PIECES = re.compile(r"(?<=[.!?:])\s|(?<=[。！？：])|\[redacted\]")

Json = dict[str, Any]


def evaluate(binary: str, cases: str, *options: str) -> Json:
    played = subprocess.run(
        [binary, "eval", cases, "--json", *options], stdout=subprocess.PIPE, check=True
    )
    report: Json = json.loads(played.stdout)
    return report


def configuration(protocol: str, url: str) -> str:
    return f"""
        [extractor]
        concurrency = 1
        timeout = "10m"
        max_output_tokens = 200

        [[extractor.routes]]
        name = "real"
        protocol = "{protocol}"
        base_url = "{url}/v1"
        model = "real"
        price = {{ input = "0.15", output = "0.60" }}
    """


def counted_by_server(url: str) -> tuple[int, int]:
    """The prompt tokens that it did not have cached, and the tokens that it wrote."""
    with urllib.request.urlopen(f"{url}/metrics") as reply:
        lines = reply.read().decode().splitlines()
    counts = dict(line.split() for line in lines if not line.startswith("#"))
    read, written = (
        counts[f"llamacpp:{name}_total"] for name in ("prompt_tokens", "tokens_predicted")
    )
    return int(float(read)), int(float(written))


def letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def invented(block: str, case: Json) -> list[str]:
    """The lines that are not quotations. The assistant may be quoted only before a user's verdict."""

    def said(*roles: str) -> str:
        return letters("".join(turn["text"] for turn in case["turns"] if turn["role"] in roles))

    def is_quoted(line: str) -> bool:
        first, *rest = TIES.split(MARKS.sub("", line))
        is_reply = "he user " in line
        quotes = [(first, said("user", "assistant") if is_reply else said("user"))]
        quotes += [(part, said("user")) for part in rest]
        return all(
            letters(piece) in source for part, source in quotes for piece in PIECES.split(part)
        )

    return [line for line in block.splitlines() if line.startswith("- ") and not is_quoted(line)]


def faults(report: Json, local: Json, cases: list[Json], counted: list[int]) -> list[str]:
    legs = report["legs"]
    found = [] if legs else ["no call was made"]
    for leg in legs:
        if leg["source"] != "provider_reported" or leg["cost"] is None:
            found.append(f"leg {leg['b_leg_id']} did not settle with reported usage")
    billed = [
        sum(leg["usage"][kind] or 0 for leg in legs) for kind in ("input_tokens", "output_tokens")
    ]
    if billed != counted:
        found.append(f"the ledger has {billed} tokens in and out, and the server counted {counted}")
    for case, played, alone in zip(
        cases, report["conversations"], local["conversations"], strict=True
    ):
        found += [
            f"{case['id']} has an invented fact: {line}" for line in invented(played["block"], case)
        ]
        firm = alone["block"].split("\nSaid earlier")[0].splitlines()
        found += [
            f"{case['id']} has lost a firm line to the model: {line}"
            for line in firm
            if line.startswith("- ") and MARKS.sub("", line[2:]) not in played["block"]
        ]
    return found


def scores(report: Json) -> str:
    return ", ".join(
        f"{name} {report[name]['found']} of {report[name]['of']}" for name in ("kept", "leaked")
    )


def main(binary: str, url: str, file: str) -> int:
    cases = [
        json.loads(line)
        for line in Path(file).read_text(encoding="utf-8").splitlines()
        if line.strip()
    ]
    local = evaluate(binary, file)
    print(f"local tier: {scores(local)}", flush=True)
    failed = False
    for protocol in PROTOCOLS:
        before = counted_by_server(url)
        with tempfile.NamedTemporaryFile("w", suffix=".toml") as config:
            print(configuration(protocol, url), file=config, flush=True)
            report = evaluate(binary, file, "--config", config.name, "--route", "real")
        counted = [now - then for now, then in zip(counted_by_server(url), before, strict=True)]
        valid = sum(leg["outcome"] == "winner" for leg in report["legs"])
        tokens = f"{report['input_tokens']} tokens in, {report['output_tokens']} out"
        print(
            f"{protocol}: {scores(report)}; {valid} of {len(report['legs'])} answers valid; {tokens}",
            flush=True,
        )
        for fault in faults(report, local, cases, counted):
            print(f"  FAILED: {fault}", flush=True)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
