"""What a project writes down for its contributors: guides, a template for pull requests, and a changelog."""

import re

from prefect_evo.conventions.commits import is_written_by_bots
from prefect_evo.conventions.files import CONTRIBUTING, FOR_AGENTS, PROSE, TEMPLATE, WORKFLOWS, Files
from prefect_evo.repo.git import Repo
from prefect_evo.text import visible

_MOST_IN_ALL, _MOST_GUIDES, _LONGEST_TEMPLATE = 4000, 4, 6000
_STYLE_GUIDE = rf"((code|coding)[-_]?(style|standards?|conventions|guidelines)|style[-_]?guide){PROSE}"
_BLOCK = re.compile(r"(?:^[ \t]*```.*?^[ \t]*```[^\n]*\n?|^[ \t]*\S[^\n]*\n?)+", re.MULTILINE | re.DOTALL)
_HEADING = re.compile(r"#+ .*|.*\n[=~^*-]{3,}$", re.MULTILINE)
_TOPICS = re.compile(
    r"\b(style|convention|format|lint|naming|indent|docstring|comment|typ(?:e hint|e annot|ing)|test"
    r"|change ?log|news|changeset|pep ?8|compatib|dependenc|performance)",
    re.IGNORECASE,
)
_CHANGELOG = rf"(change[-_]?log|changes|history|news|release[-_]?notes|whats[-_]?new){PROSE}"
_FRAGMENTS = r"\.changeset|\.changes|change(log|s)(\.d)?|news(\.d)?|newsfragments|releasenotes/notes"
_IN_FRAGMENTS = re.compile(rf"((?:[^/]+/){{0,2}}?(?:{_FRAGMENTS}))/[^/]+", re.IGNORECASE)
_NO_PROSE = re.compile(r".*\.(?!(md|markdown|rst|txt|adoc|ya?ml)$)[a-z]{1,4}", re.IGNORECASE)
_KEEPS_FRAGMENTS = re.compile(r"^\[(tool\.)?(towncrier|scriv)\]", re.MULTILINE)
_NAMED_FOLDER = re.compile(
    r"""^\[(?:tool\.)?(?:towncrier|scriv)\]\n(?:(?!\[).*\n)*?(?:fragment_)?directory *= *["']?([^"'\n]+)""",
    re.MULTILINE,
)
_RELEASE_TOOLS = re.compile(
    r"release-please|release-plz|semantic[-_]release|standard-version|commit-and-tag-version|cliff\.toml"
    r"|git-cliff|auto-changelog|github[-_]changelog[-_]generator|\.releaserc|\.versionrc|changelogen"
    r"|conventional-changelog(?!-)|update_changelog_on_bump|\.chglog"
)
_SAYS_GENERATED = re.compile(r"(?i)auto(matically|-)? ?generated|generated (automatically|by)|do not edit")


def guides(repo: Repo, commit: str) -> dict[str, str]:
    """What tells contributors how to write code here, by path. Of a long guide, the parts that matter."""
    texts = Files(repo, commit).texts(r"\.editorconfig", _STYLE_GUIDE, FOR_AGENTS, CONTRIBUTING)
    distinct = dict[str, str]()
    for path, text in texts.items():
        text = visible(re.sub(r"(?s)<!--.*?(-->|\Z)", "", text)).strip()
        only_points_elsewhere = len(text) < 200 and re.search(r"^@|include::|\{include\}", text)
        is_for_a_subfolder = re.fullmatch(f".+/.+/{FOR_AGENTS}", path, re.IGNORECASE)
        if text and not (only_points_elsewhere or is_for_a_subfolder) and text not in distinct.values():
            distinct[path] = text
    chosen = sorted(distinct, key=lambda path: path.count("/"))[:_MOST_GUIDES]
    found, room = dict[str, str](), _MOST_IN_ALL
    for done, path in enumerate(sorted(chosen, key=lambda path: len(distinct[path]))):
        found[path] = _excerpt(distinct[path], room // (len(chosen) - done))
        room -= len(found[path])
    return {path: found[path] for path in chosen if found[path]}


def _excerpt(text: str, room: int) -> str:
    """The paragraphs that say most about style, tests and changelogs, in their order."""
    if len(text) <= room:
        return text
    blocks, weights, topic = [block.strip()[: room - 2] for block in _BLOCK.findall(text)], list[int](), 0
    for block in blocks:
        if heading := _HEADING.match(block):
            topic = 3 if _TOPICS.search(heading[0]) else 0
        weights.append(topic + len({word.lower() for word in _TOPICS.findall(block)}))
    taken = list[int]()
    for at in sorted(range(len(blocks)), key=lambda at: -weights[at]):
        if (weights[at] or not any(weights)) and len(blocks[at]) + 2 <= room:
            taken.append(at)
            room -= len(blocks[at]) + 2
    return "\n\n".join(blocks[at] for at in sorted(taken))


def pull_request_template(repo: Repo, commit: str) -> str:
    """Of a folder of several, the one for performance, or else the general one."""
    texts = Files(repo, commit).texts(TEMPLATE)

    def rank(path: str) -> tuple[bool, bool]:
        name = path.lower().rpartition("/")[2]
        return "perf" not in name, not re.match("pull_request_template|default|general", name)

    return texts[min(texts, key=rank)].strip()[:_LONGEST_TEMPLATE] if texts else ""


def changelog(repo: Repo, commit: str) -> str | None:
    """The file, or the folder of fragments, to which contributors add their entries."""
    files = Files(repo, commit)
    settings = files.texts(r"(pyproject|towncrier)\.toml|(setup\.cfg|tox\.ini|package\.json)", WORKFLOWS)
    text = "\n".join(settings.values())
    if named := _NAMED_FOLDER.search(text):
        return named[1].strip().removeprefix("./").rstrip("/")
    folders = {found[1] for path in files.paths if (found := _IN_FRAGMENTS.fullmatch(path))}
    for folder in sorted(folders, key=lambda folder: (folder.count("/"), folder)):
        is_only_for_fragments = re.search(r"^\.changes|\.d$|newsfragments$|^releasenotes/", folder)
        if "/test" not in f"/{folder}" and (is_only_for_fragments or _KEEPS_FRAGMENTS.search(text)):
            return folder
    if _RELEASE_TOOLS.search("\n".join([text, *files.named(r"[^/]+|\.chglog/.*")])):
        return None
    for path, content in files.texts(_CHANGELOG).items():
        if _SAYS_GENERATED.search(content[:400]) or is_written_by_bots(repo, commit, path):
            return None
        if re.search(r"(?i)\d\.\d|\d{4}-\d\d|unreleased", content):  # Others only say where the news is.
            return path
    return None


def is_changelog(path: str) -> bool:
    """Whether a file is a changelog, or a fragment of one. No source file is."""
    name = path.rpartition("/")[2]
    if re.fullmatch(_CHANGELOG, name, re.IGNORECASE):
        return True
    is_fragment_kind = re.search(r"\.(doc|misc|perf|feat|fix|bug)$", name)
    return bool(_IN_FRAGMENTS.fullmatch(path) and (is_fragment_kind or not _NO_PROSE.fullmatch(name)))
