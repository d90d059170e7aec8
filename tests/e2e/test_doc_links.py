"""Every link in the manual leads somewhere, and the README leads to every page."""

import re

from support.harness import REPO

README = REPO / "README.md"
PAGES = sorted(REPO.glob("docs/**/*.md"))


def prose_of(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page):
    titles = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def links_of(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def test_no_link_is_broken():
    links = [(page, *link) for page in [README, *PAGES] for link in links_of(page)]
    assert len(links) > 50
    broken = [
        f"{page.relative_to(REPO)} links to {target}#{anchor}"
        for page, target, anchor in links
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert not broken, "\n".join(broken)


def test_the_readme_links_to_every_page():
    assert set(PAGES) - {target for target, _ in links_of(README)} == set()
