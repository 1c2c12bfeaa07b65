"""whystop: relays LLM traffic unchanged and records why each call stopped.

Data flows one way:

    proxy      moves bytes between client and upstream, and hands a copy to the observer
    wire       bytes -> JSON documents
    dialects   documents -> facts
    stops      facts -> a stop for each choice
    telemetry  one immutable Generation -> metrics, spans and log lines
"""

__version__ = "0.1.0"
