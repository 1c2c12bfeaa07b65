"""The default of each setting. It imports nothing, so that the command's help can show them at once."""

from typing import Final

LISTEN: Final = "127.0.0.1:8484"
ADMIN_LISTEN: Final = "127.0.0.1:9484"
CONNECT_TIMEOUT: Final = 10
IDLE_TIMEOUT: Final = 3600
SHUTDOWN_GRACE: Final = 25
FINAL_SCRAPE: Final = 0
LOG_FORMAT: Final = "auto"
