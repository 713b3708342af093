"""The manual agrees with itself and with the product."""

import re

from test.harness import ROOT, call

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name}) |" not in readme] == []


def test_every_option_is_documented():
    manual = (ROOT / "docs/command-line.md").read_text() + (ROOT / "docs/verify.md").read_text()
    helps = [call("ingot", name, "--help").stdout for name in ("compile", "run", "bench", "verify")]
    options = set(re.findall(r"^  (--[\w-]+)", "".join(helps), re.MULTILINE))
    assert "--emit" in options
    assert [option for option in options if option not in manual] == []


def test_the_table_of_errors_quotes_real_messages():
    folders = ["dialects", "passes", "lib", "runtime", "tools", "python"]
    files = [
        p for name in folders for p in (ROOT / name).rglob("*") if p.suffix in (".cpp", ".h", ".py")
    ]
    # The formatter cuts a long literal into several.
    source = re.sub(r'"\s+"', "", "".join(path.read_text() for path in files))
    cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/errors.md").read_text(), re.MULTILINE)
    quotes = [quote for cell in cells for quote in re.findall(r"`(.*?)`", cell)]
    assert len(quotes) > 20
    assert [quote for quote in quotes if quote not in source] == []
