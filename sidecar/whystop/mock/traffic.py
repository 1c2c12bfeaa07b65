"""Varied calls for the demo: every ending at once, then a believable mix."""

import asyncio
import contextlib
import random
import secrets
from collections.abc import Iterator, Mapping
from itertools import cycle, repeat

import aiohttp

from whystop.mock.endings import ENDING_HEADER, ENDINGS
from whystop.mock.traffic_targets import TARGETS, Target

_CALLS_PER_SECOND = 3
_SECONDS_BETWEEN_FIRST_CALLS = 0.05
_PATIENCE_WITH_A_STALL = aiohttp.ClientTimeout(total=1)
_PATIENCE = aiohttp.ClientTimeout(total=30)
_TEAMS = ("search", "support", "agents", "analytics")
_CALLS_IN_A_SESSION = 8
_LIMITS = (256, 512, 1024, 2048, 4096)
# A deck of calls holds every ending once, and these on top.
_COMMON_ENDINGS = {"normal": 220, "tool-call": 40, "truncated": 6, "stop-sequence": 3}


async def send_traffic(base_urls: Mapping[str, str]) -> None:
    """Calls each provider's base URL (without `/v1`) until cancelled."""
    targets = [target for target in TARGETS if target.provider in base_urls]
    if not targets:
        raise ValueError(f"No base URL for any of: {', '.join(sorted({target.provider for target in TARGETS}))}")
    async with aiohttp.ClientSession() as session, asyncio.TaskGroup() as calls:
        for (ending, pause), caller in zip(_schedule(), _callers(), strict=False):
            forms = [
                (target, stream)
                for target in [target for target in targets if ending in target.additions] or targets
                for stream in (False, True)
                if ending in target.api.endings(stream)
            ]
            if forms:
                [(target, stream)] = random.choices(forms, [target.weight for target, _ in forms])
                calls.create_task(_call(session, base_urls[target.provider], target, ending, stream, caller))
            await asyncio.sleep(pause)


def _schedule() -> Iterator[tuple[str, float]]:
    """Each call's ending, and the seconds to wait after starting it."""
    # The stall goes first because it takes longest to show.
    for ending in sorted(ENDINGS, key=lambda name: name != "stall"):
        yield ending, _SECONDS_BETWEEN_FIRST_CALLS
    deck = [*ENDINGS, *(ending for ending, count in _COMMON_ENDINGS.items() for _ in range(count))]
    while True:
        random.shuffle(deck)
        for ending in deck:
            yield ending, random.uniform(0.2, 1.8) / _CALLS_PER_SECOND


def _callers() -> Iterator[dict[str, str]]:
    """The headers that say who makes each call. Calls in a row share a session, as an agent's steps do."""
    for team in cycle(_TEAMS):
        caller = {"x-team": team, "x-session-id": f"demo-{secrets.token_hex(3)}"}
        yield from repeat(caller, _CALLS_IN_A_SESSION)


async def _call(
    session: aiohttp.ClientSession, base_url: str, target: Target, ending: str, stream: bool, caller: dict[str, str]
) -> None:
    path, body = target.request(random.choice(target.models), stream, random.choice(_LIMITS))
    body |= target.additions.get(ending, {})
    headers = {ENDING_HEADER: ending, **caller}
    if random.random() < 0.5:
        headers["traceparent"] = f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-01"
    timeout = _PATIENCE_WITH_A_STALL if ending == "stall" else _PATIENCE
    # Failed calls are part of the show.
    with contextlib.suppress(aiohttp.ClientError, TimeoutError):
        async with session.post(base_url.rstrip("/") + path, json=body, headers=headers, timeout=timeout) as response:
            await response.read()
