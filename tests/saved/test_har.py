import base64

from tests.saved.samples import chat, chunk, entry, events, fields, gemini, har, lines, ollama, outcomes

CHAT = "https://api.openai.com/v1/chat/completions"


def test_the_url_and_the_request_say_what_the_body_cannot():
    url = "https://generativelanguage.googleapis.com/v1/models/flash:generateContent?key=secret"
    record = fields(har(entry(url, gemini(), request={"generationConfig": {"maxOutputTokens": 5}})))
    assert record.items() >= {"provider": "gemini", "model": "flash", "detail": "at_limit", "status": 200}.items()
    assert "secret" not in str(record)


def test_other_traffic_is_passed_over():
    archive = har(
        entry("https://app.test/", "<html>", method="GET"),
        entry(CHAT, "", 204, method="OPTIONS"),
        entry(CHAT, "", 307),
        entry("https://app.test/login", {"error": "wrong password"}),
        entry(CHAT, chat("length")),
        entry("https://app.test/ask", events(chunk(response_id="c2"))),
    )
    assert outcomes(archive) == [("#5", "max_tokens"), ("#6", "cut_off")]


def test_a_background_job_counts_once():
    url, job = "https://api.openai.com/v1/responses", {"object": "response", "id": "r1", "status": "queued"}
    polls = [entry(f"{url}/r1", {**job, "status": s}, method="GET") for s in ("in_progress", "cancelled", "cancelled")]
    assert outcomes(har(entry(url, job), *polls)) == [("#3", "cancelled")]


def test_calls_that_did_not_end_well():
    archive = har(
        entry(CHAT, "", 0),
        entry(CHAT, events(chunk()), _error="net::ERR_ABORTED"),
        entry(CHAT, events(chunk()), _error="net::ERR_CONNECTION_RESET"),
        entry(CHAT, "<html>"),
        entry(CHAT, "<html>", 502),
    )
    assert [reason for _, reason in outcomes(archive)] == ["error", "cancelled", "cut_off", "unknown", "error"]


def test_a_body_in_base64_that_was_compressed_on_the_wire():
    content = {"encoding": "base64", "text": base64.b64encode(lines(chat("length")).encode()).decode()}
    headers = [{"name": "Content-Encoding", "value": "br"}]
    assert fields(har(entry(CHAT, "", content=content, headers=headers)))["reason"] == "max_tokens"


def test_bad_entries_are_named_and_the_others_are_read():
    archive = har(entry(CHAT, "", content={}), {"request": {}}, entry("http://[secret", ""), entry(CHAT, chat()))
    assert outcomes(archive) == [
        ("#1", "the archive has no body for this call. Export it with content"),
        ("#2", "not a valid HAR entry: Object missing required field `method` - at `$.request`"),
        ("#3", "not a valid HAR entry: its URL or its body is malformed"),
        ("#4", "end_turn"),
    ]


def test_an_archive_without_calls():
    assert outcomes(har()) == [("", "the file holds no response of an API that whystop knows")]


def test_content_wins_where_the_path_only_looks_like_an_api():
    bodies = (chat("length"), events(chunk(), chunk("length"), "[DONE]"), events(chunk()), lines(ollama()))
    records = [fields(har(entry("https://app.test/api/chat", body))) for body in bodies]
    assert [(record["dialect"], record["reason"]) for record in records] == [
        ("openai_chat", "max_tokens"),
        ("openai_chat", "max_tokens"),
        ("openai_chat", "cut_off"),
        ("ollama", "cut_off"),
    ]
