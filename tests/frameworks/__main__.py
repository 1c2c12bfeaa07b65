"""Runs these tests where the frameworks can reach nothing but loopback."""

import sys
from pathlib import Path

import pytest

from tools import namespace

namespace.enter()
sys.exit(pytest.main([*map(str, sorted(Path(__file__).parent.glob("test_*.py"))), *sys.argv[1:]]))
