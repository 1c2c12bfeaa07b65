"""How fast `whystop explain` reads batch result files, and in how much memory.

python -m benchmarks.explain [--megabytes 100] [--json]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

SENTENCE = 'The keeper climbed the stairs, lit the lamp and wrote "all is well" in the café\'s old log.\n'
ANSWERS = {"one word": "positive", "a paragraph": SENTENCE * 8, "an essay": SENTENCE * 150}
TRUNCATED_ONE_IN = 20


def openai_line(number: int, text: str, truncated: bool) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": text, "refusal": None, "annotations": []}
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": "length" if truncated else "stop"}
    details = ("reasoning_tokens", "audio_tokens", "accepted_prediction_tokens", "rejected_prediction_tokens")
    body = {
        "id": f"chatcmpl-{number:029x}",
        "object": "chat.completion",
        "created": 1798761600,
        "model": "gpt-4.1-mini-2025-04-14",
        "choices": [choice],
        "usage": {
            "prompt_tokens": 120,
            "completion_tokens": len(text) // 4,
            "total_tokens": 120 + len(text) // 4,
            "prompt_tokens_details": {"cached_tokens": 0, "audio_tokens": 0},
            "completion_tokens_details": dict.fromkeys(details, 0),
        },
        "service_tier": "default",
        "system_fingerprint": "fp_6f2eabb9a5",
    }
    response = {"status_code": 200, "request_id": f"{number:032x}", "body": body}
    return {"id": f"batch_req_{number:032x}", "custom_id": f"request-{number}", "response": response, "error": None}


def anthropic_line(number: int, text: str, truncated: bool) -> dict[str, Any]:
    message = {
        "model": "claude-haiku-4-5-20251001",
        "id": f"msg_{number:024x}",
        "type": "message",
        "role": "assistant",
        "content": [{"type": "text", "text": text}],
        "stop_reason": "max_tokens" if truncated else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": 120,
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": 0,
            "cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 0},
            "output_tokens": len(text) // 4,
            "service_tier": "batch",
        },
    }
    return {"custom_id": f"request-{number}", "result": {"type": "succeeded", "message": message}}


def gemini_line(number: int, text: str, truncated: bool) -> dict[str, Any]:
    content = {"parts": [{"text": text}], "role": "model"}
    response = {
        "candidates": [{"content": content, "finishReason": "MAX_TOKENS" if truncated else "STOP", "index": 0}],
        "usageMetadata": {
            "promptTokenCount": 120,
            "candidatesTokenCount": len(text) // 4,
            "totalTokenCount": 120 + len(text) // 4,
            "promptTokensDetails": [{"modality": "TEXT", "tokenCount": 120}],
        },
        "modelVersion": "gemini-2.5-flash",
        "responseId": f"{number:022x}",
    }
    return {"response": response, "key": f"request-{number}"}


def write_batch(file: Path, line: Callable[[int, str, bool], object], text: str, size: int) -> int:
    """Repeats a block of 100 different lines. Returns the number of lines."""
    block = "".join(json.dumps(line(n, text, n % TRUNCATED_ONE_IN == 0)) + "\n" for n in range(100)).encode()
    repeats = -(-size // len(block))
    with file.open("wb") as output:
        output.writelines([block] * repeats)
    return repeats * 100


def measure(file: Path, flags: list[str]) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes of one run, start-up included."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "whystop", "explain", *flags, file], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("whystop explain failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100)
    parser.add_argument("--json", action="store_true", help="measure explain --json")
    options = parser.parse_args()
    print("| Format | Answer | Bytes a line | MB/s | MB per CPU second | Peak MB |\n|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "batch.jsonl")
        for name, line in {"OpenAI": openai_line, "Anthropic": anthropic_line, "Gemini": gemini_line}.items():
            for answer, text in ANSWERS.items():
                lines = write_batch(file, line, text, options.megabytes * 10**6)
                size = file.stat().st_size
                wall, cpu, peak = measure(file, ["--json"] if options.json else [])
                figures = (size / lines, size / 1e6 / wall, size / 1e6 / cpu, peak)
                print(f"| {name} | {answer} |", *(f"{figure:,.0f} |" for figure in figures), flush=True)


if __name__ == "__main__":
    main()
