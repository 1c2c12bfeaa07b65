"""Every link in the docs leads somewhere, and so does every mention of a page in the code."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
CODE = (
    "sidecar/**/*.py",
    "tools/*.py",
    "dashboards/**/*.py",
    "dashboards/**/*.yaml",
    "deploy/**/*.*",
    "constraints.txt",
)


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


def test_every_link_and_anchor_resolves():
    links = [(link, page) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^\s)]+)\)", prose_of(page))]
    assert links
    assert [(page.name, link) for link, page in links if not resolves(link, page)] == []


def test_every_page_that_the_code_names_exists():
    files = [file for pattern in CODE for file in ROOT.glob(pattern) if file.is_file()]
    names = {name for file in files for name in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", file.read_text("utf-8"))}
    assert names
    assert [name for name in names if not resolves(name, ROOT / "README.md")] == []


def test_the_readme_lists_every_page():
    readme = prose_of(ROOT / "README.md")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"](docs/{page.name}) |" not in readme] == []
