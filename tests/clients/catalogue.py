"""The clients that are tried, and how each is started."""

import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.sdks.test_bedrock import SECRET

PROGRAMS = Path(__file__).parent / "programs"
TOOLS = Path(__file__).parents[2] / ".tools" / "clients"
NODE_MODULES = TOOLS / "node_modules"

ENVIRONMENT = {
    "PATH": f"{TOOLS}/node/bin:{NODE_MODULES}/.bin:/usr/bin:/bin",
    "LANG": "C.UTF-8",
    **{f"{name}_API_KEY": f"made-up-{name.lower()}-key" for name in ("OPENAI", "ANTHROPIC", "GEMINI", "GROQ")},
    "GOOGLE_GENERATIVE_AI_API_KEY": "made-up-gemini-key",
    "AWS_EC2_METADATA_DISABLED": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}


@dataclass(frozen=True)
class Client:
    name: str
    package: str  # whose version is shown
    command: tuple  # starts with `python` or is on the PATH above
    environment: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)  # in its home, where it runs
    # With these, it is also tried with --base-urls, and under `serve` with each variable as start-up offers it.
    routes: dict = field(default_factory=dict)

    def version(self, python):
        if self.command[0] != "python":
            return json.loads((NODE_MODULES / self.package / "package.json").read_text())["version"]
        ask = f"import importlib.metadata as m; print(m.version({self.package!r}))"
        return subprocess.check_output([python, "-c", ask], text=True).strip()

    def furnish(self, home):
        os.symlink(NODE_MODULES, home / "node_modules")
        for name, text in {**{file.name: file.read_text() for file in PROGRAMS.glob("calls.*")}, **self.files}.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)


def _python(function, package, **more):
    return Client(function.replace("_", "-"), package, ("python", "calls.py", function), **more)


def _node(name, function, package, **more):
    return Client(name, package, ("node", "calls.mjs", function), **more)


def _service_account():
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    account = {"client_email": "made-up@mine.test", "token_uri": "https://oauth2.googleapis.com/token"}
    return json.dumps({"type": "service_account", "private_key": pem.decode(), **account})


_OPENAI = {"openai": "https://api.openai.com"}
_ANTHROPIC = {"anthropic": "https://api.anthropic.com"}
_GEMINI = {"gemini": "https://generativelanguage.googleapis.com"}
_AZURE = "https://mine.openai.azure.com"

CLIENTS = [
    _python("openai_sdk", "openai", routes=_OPENAI),
    _python("url_in_code", "openai"),
    _python("anthropic_sdk", "anthropic", routes=_ANTHROPIC),
    _python("gemini_sdk", "google-genai", routes=_GEMINI),
    _python("gemini_live", "google-genai"),
    _python(
        "vertex",
        "google-genai",
        environment={
            "GOOGLE_APPLICATION_CREDENTIALS": "account.json",
            "GOOGLE_CLOUD_PROJECT": "mine",
            "GOOGLE_CLOUD_LOCATION": "us-east5",
        },
        files={"account.json": _service_account()},
        routes={"vertex": "https://us-east5-aiplatform.googleapis.com"},
    ),
    _python("bedrock", "botocore", environment={"AWS_ACCESS_KEY_ID": "made-up", "AWS_SECRET_ACCESS_KEY": SECRET}),
    _python("ollama_sdk", "ollama", routes={"ollama": "http://127.0.0.1:11434"}),
    _python("plain_requests", "requests"),
    _python("openai_agents", "openai-agents"),
    _python("pydantic_ai", "pydantic-ai-slim"),
    _python("langchain", "langchain-core"),
    _python("litellm_sync", "litellm"),
    _python("litellm_async", "litellm"),
    _node("node-openai", "openai", "openai", routes=_OPENAI),
    _node(
        "node-azure",
        "azure",
        "openai",
        environment={"AZURE_OPENAI_ENDPOINT": _AZURE, "AZURE_OPENAI_API_KEY": "made-up-azure-key"},
        routes={"azure": _AZURE},
    ),
    _node("node-env-file", "envFile", "openai", files={".env.local": "OPENAI_BASE_URL=http://localhost:8000/v1\n"}),
    _node("node-anthropic", "anthropic", "@anthropic-ai/sdk", routes=_ANTHROPIC),
    _node("node-gemini", "gemini", "@google/genai", routes=_GEMINI),
    _node("ai-sdk-openai", "aiSdkOpenai", "@ai-sdk/openai", routes=_OPENAI),
    _node("ai-sdk-anthropic", "aiSdkAnthropic", "@ai-sdk/anthropic", routes=_ANTHROPIC),
    _node("ai-sdk-google", "aiSdkGoogle", "@ai-sdk/google"),
    Client(
        "codex",
        "@openai/codex",
        ("codex", "exec", "--skip-git-repo-check", "Hello"),
        environment={"CODEX_API_KEY": "made-up-openai-key"},
    ),
    Client(
        "gemini-cli",
        "@google/gemini-cli",
        ("gemini", "--model", "gemini-2.5-flash", "--prompt", "Hello"),
        environment={"GEMINI_CLI_TRUST_WORKSPACE": "true"},
    ),
    Client(
        "opencode",
        "opencode-ai",
        ("opencode", "run", "--model", "anthropic/claude-sonnet-4-5", "Hello"),
        routes=_ANTHROPIC,
    ),
]
