"""The tree against docs/architecture.md, and the docs against each other."""

import re
from collections import Counter

import pytest
from harness import ROOT

pytestmark = pytest.mark.uninstrumented

FOLDERS = re.findall(r"^\| `src/(\w+)`", (ROOT / "docs/architecture.md").read_text(), re.M)
IN_JOBS = FOLDERS[:5]
OTHER_LIBRARIES = r"json|zlib|event2|openssl|sqlite|yaml|microhttpd|pcre2|snappy|kiss|mpi\.h"


def includes(folder, pattern):
    for path in (ROOT / "src" / folder).rglob("*.[ch]"):
        for found in re.findall(rf"^#\s*include {pattern}", path.read_text(), re.M):
            yield str(path.relative_to(ROOT)), found


def test_a_folder_includes_only_those_above_it():
    assert sorted(FOLDERS) == sorted(path.name for path in (ROOT / "src").iterdir())
    for index, folder in enumerate(FOLDERS):
        used = includes(folder, r'"([^/"]+)/')
        assert [use for use in used if use[1] not in FOLDERS[: index + 1]] == []


def test_what_loads_into_jobs_uses_only_libc():
    assert [use for folder in IN_JOBS for use in includes(folder, f"<({OTHER_LIBRARIES})")] == []


def test_no_two_types_share_a_name():
    texts = (path.read_text() for path in (ROOT / "src").rglob("*.[ch]"))
    names = Counter(re.findall(r"\b(?:struct|enum|union) (jm_\w+) \{", "".join(texts)))
    assert [name for name, count in names.items() if count > 1] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


def test_every_link_in_the_docs_leads_somewhere():
    broken = []
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert {page.name for page in (ROOT / "docs").glob("*.md")} == listed
