"""The docs' links lead somewhere, and the course names only what the source has."""

import functools
import re

import pytest
from jobs import BUILD, ROOT, run

README = ROOT / "README.md"
PAGES = [README, *sorted(page for folder in ("docs", "labs", "examples") for page in (ROOT / folder).rglob("*.md"))]
SYLLABUS = ROOT / "docs" / "course" / "README.md"
COURSE = sorted(set(SYLLABUS.parent.glob("*.md")) - {SYLLABUS})

FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\[([^\[\]]*)\]\(([^)\s]+)\)")
CODE = re.compile(r"`([^`\n]+)`")
NAME = re.compile(r"[A-Za-z_]\w*")
SOURCE_PATH = re.compile(
    r"(app|bench|cmake|dist|engine|examples|io|kernels|labs|models|ops|tests|tools|train)/[\w./-]*"
)
PROGRAMS = {"bench_gpu", "gpusim", "mpirun"}


def name_of(page):
    return str(page.relative_to(ROOT))


@functools.cache
def prose(page):
    return FENCED.sub("", page.read_text())


def links(page):
    """The text, the file and the anchor of each link that stays in the repository."""
    for text, target in LINK.findall(prose(page)):
        if not re.match(r"\w+:", target):
            path, _, anchor = target.partition("#")
            yield text, (page.parent / path).resolve() if path else page.resolve(), anchor


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", LINK.sub(r"\1", heading).lower()).replace(" ", "-") for heading in headings}


def linked_sources(page):
    return {file for _, file, _ in links(page) if file.is_file() and file.suffix != ".md"}


def code_names(file):
    """The names in a source file, comments aside."""
    return set(NAME.findall(re.sub(r"//.*", "", file.read_text())))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_and_anchor_resolves(page):
    assert [str(file) for _, file, _ in links(page) if not file.exists()] == []
    assert [f"{file.name}#{anchor}" for _, file, anchor in links(page) if anchor and anchor not in anchors(file)] == []


def test_every_page_is_reachable_from_the_readme():
    reached, waiting = set(), [README.resolve()]
    while waiting:
        page = waiting.pop()
        if page.is_dir():
            page /= "README.md"
        if page.suffix == ".md" and page.exists() and page not in reached:
            reached.add(page)
            waiting += [file for _, file, _ in links(page)]
    assert [name_of(page) for page in PAGES if page.resolve() not in reached] == []


@pytest.mark.parametrize("page", [README, *sorted((ROOT / "docs").rglob("*.md"))], ids=name_of)
def test_every_source_path_exists(page):
    paths = [code for code in CODE.findall(prose(page)) if SOURCE_PATH.fullmatch(code) and "NAME" not in code]
    assert [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("page", COURSE, ids=name_of)
def test_a_name_that_links_to_a_file_is_in_that_file(page):
    named = [(code, file) for text, file, _ in links(page) for code in CODE.findall(text)]
    assert named != []
    for code, file in named:
        is_rung = code in file.stem or f"{code}_kernel" in code_names(file)
        is_named_for_it = is_rung or file == ROOT / code or file.parent == ROOT / "labs" / code
        assert is_named_for_it or set(NAME.findall(code)) <= code_names(file), f"{code} is not in {file}"


@pytest.mark.parametrize("page", COURSE, ids=name_of)
def test_every_other_name_is_in_a_file_that_the_chapter_links_to(page):
    known = PROGRAMS.union(*map(code_names, linked_sources(page)))
    spans = CODE.findall(LINK.sub("", prose(page)))
    spans = [code for code in spans if not SOURCE_PATH.fullmatch(code) and not code.startswith("--")]
    assert [name for code in spans for name in NAME.findall(code) if name not in known] == []


def test_quoted_code_is_as_in_the_source():
    quotes = [(page, code) for page in COURSE for kind, code in FENCED.findall(page.read_text()) if kind == "cpp"]
    assert quotes != []
    for page, code in quotes:
        sources = ("".join(file.read_text().split()) for file in linked_sources(page))
        assert any("".join(code.split()) in source for source in sources), f"{name_of(page)}: {code}"


def test_each_week_has_a_lab_and_a_chapter_with_a_figure_a_command_and_exercises():
    weeks = re.findall(r"^\| (\d+) \|(.*)\|(.*)\|$", SYLLABUS.read_text(), re.MULTILINE)
    assert [int(week) for week, _, _ in weeks] == list(range(1, 13))
    labs = [lab for _, _, cell in weeks for lab in CODE.findall(cell)]
    assert sorted(labs) == sorted(manifest.parent.name for manifest in ROOT.glob("labs/*/lab.json"))
    chapters = [SYLLABUS.parent / target for _, cell, _ in weeks for _, target in LINK.findall(cell)]
    assert sorted(chapters) == [page for page in COURSE if page.name != "tour.md"]
    for text in (chapter.read_text() for chapter in chapters):
        assert re.search(r"## Try it\n.*```sh\n.*## Exercises\n\n1\. .*\nLabs?: ", text, re.DOTALL)
        assert "](figures/" in text


@pytest.mark.slow
@pytest.mark.parametrize("page", COURSE, ids=name_of)
def test_a_chapters_commands_run(page, tmp_path):
    (tmp_path / "build").symlink_to(BUILD)
    (tmp_path / "bench").symlink_to(ROOT / "bench")
    for script in (code for kind, code in FENCED.findall(page.read_text()) if kind == "sh"):
        if missing := [name for name in re.findall(r"build/([\w/]+)", script) if not (BUILD / name).exists()]:
            pytest.skip(f"built without {missing[0]}")
        job = run(["bash", "-ec", script], None, cwd=tmp_path)
        assert job.status == 0, job.stderr
