"""What pevo reads of a project's conventions. The texts are made up for these tests."""

import json

import pytest

from prefect_evo.conventions.commits import commit_style
from prefect_evo.conventions.guides import changelog, guides, is_changelog, pull_request_template
from prefect_evo.conventions.policy import ai_policy
from prefect_evo.conventions.tools import project_tools
from prefect_evo.repo.git import SYMLINK, Repo, run_git


class History:
    """Commits that are made without a work tree."""

    def __init__(self, folder):
        run_git("init", "-q", "--template=", cwd=folder)
        self.repo = Repo(folder, folder / ".git")

    def of(self, files, messages=("Work",), links=(), parent=None, author="A person", windows=False):
        entries = {}
        for path, text in files.items():
            content = ("\ufeff" + text.replace("\n", "\r\n") if windows else text).encode()
            entries[path] = SYMLINK if path in links else "100644", self.repo.blob(content)
        tree = self.repo.with_entries(None, entries)
        env = {f"GIT_{role}_NAME": author for role in ("AUTHOR", "COMMITTER")}
        env |= {f"GIT_{role}_EMAIL": "a@localhost" for role in ("AUTHOR", "COMMITTER")}
        for message in messages:
            parents = ["-p", parent] if parent else []
            parent = self.repo.text("commit-tree", "--no-gpg-sign", *parents, "-m", message, tree, env=env)
        return self.repo, parent


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    return History(tmp_path_factory.mktemp("conventions"))


@pytest.mark.parametrize("windows", [False, True])
def test_guides_are_bounded_and_keep_the_parts_on_style(history, windows):
    chatter = "".join(f"Thank you for the {number}th time, dear reader.\n\n" for number in range(500))
    style = "## Code style\n\nPrefer SHORT-FUNCTIONS.\n\n```py\nok = 1\n\nfine = 2\n```\n\n"
    files = {
        ".github/Contributing.MD": f"# Hello\n\n{chatter}{style}## Sponsors\n\n{chatter}<!-- HIDDEN test -->",
        "AGENTS.md": "Write tests.\n" * 2000,
        "CLAUDE.md": "@AGENTS.md\n",
        "docs/api/AGENTS.md": "How to test these pages.\n",
        ".editorconfig": "[*]\nindent_style = tab\n",
        "vendor/lib/CONTRIBUTING.md": "Not our style.\n",
    }
    found = guides(*history.of(files, windows=windows))
    assert set(found) == {".github/Contributing.MD", "AGENTS.md", ".editorconfig"}
    assert found[".github/Contributing.MD"] == style.strip()
    assert found[".editorconfig"] == "[*]\nindent_style = tab"
    assert sum(map(len, found.values())) <= 4000


def test_a_link_has_its_targets_text_once(history):
    files = {"AGENTS.md": "notes/rules.md", "CLAUDE.md": "notes/rules.md", "CONTRIBUTING.md": "/etc/passwd"}
    commit = history.of(files | {"notes/rules.md": "Use tabs.\n"}, links=files)
    assert guides(*commit) == {"AGENTS.md": "Use tabs."}


@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        ([], ""),
        (["docs/pull_request_template.txt"], "docs/pull_request_template.txt"),
        ([".github/PULL_REQUEST_TEMPLATE/bug.md", ".github/PULL_REQUEST_TEMPLATE/default.md"], "default.md"),
        ([".github/pull_request_template.md", ".github/PULL_REQUEST_TEMPLATE/perf.md"], "perf.md"),
        (["lib/PULL_REQUEST_TEMPLATE.md"], ""),
    ],
)
def test_the_template(history, names, chosen):
    text = pull_request_template(*history.of({name: f"{name}\n" for name in names}, windows=True))
    assert text.endswith(chosen) and bool(text) == bool(chosen)


LOG = {"CHANGELOG.md": "# Changes\n\n## 1.2.0\n"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, None),
        (LOG, "CHANGELOG.md"),
        ({"docs/Changes.rst": "Unreleased\n"}, "docs/Changes.rst"),
        ({"CHANGELOG.md": "See the releases page.\n", "history.py": "1.0"}, None),
        ({"CHANGELOG.md": "Automatically generated.\n## 1.0\n"}, None),
        (LOG | {"release-please-config.json": "{}"}, None),
        (LOG | {"package.json": '{"devDependencies": {"semantic-release": "1"}}'}, None),
        (LOG | {".github/workflows/r.yml": "- uses: googleapis/release-please-action@v4\n"}, None),
        (LOG | {".changeset/config.json": "{}"}, ".changeset"),
        (LOG | {"changelog.d/.gitkeep": ""}, "changelog.d"),
        (LOG | {"pyproject.toml": '[tool.towncrier]\nname = "x"\ndirectory = "news/"\n'}, "news"),
        (
            LOG | {"pyproject.toml": "[tool.towncrier]\n", "src/x/newsfragments/1.doc": ""},
            "src/x/newsfragments",
        ),
        (LOG | {"news/views.py": ""}, "CHANGELOG.md"),
    ],
)
def test_the_changelog(history, files, expected):
    assert changelog(*history.of(files, windows=True)) == expected


def test_a_changelog_that_bots_write_is_none(history):
    commit = None
    for minor in range(3):
        repo, commit = history.of({"NEWS": f"1.{minor}\n"}, parent=commit, author="release[bot]")
    assert changelog(repo, commit) is None


def test_what_counts_as_a_changelog():
    logs = [
        "CHANGES",
        "docs/News.rst",
        ".changeset/fast-cats.md",
        "changelog.d/1.perf",
        "news/+a.feature.rst",
    ]
    others = ["history.py", "news/views.py", ".changeset/config.json", "changes/Makefile.am", "README.md"]
    assert [path for path in [*logs, *others] if is_changelog(path)] == logs


@pytest.mark.parametrize(
    ("subjects", "expected"),
    [
        (["fix(io): close it", "feat!: add it", "docs: say it", "Oops"], "perf: skip the scan"),
        (["fix: Close it", "feat: Add it", "chore: Say it"], "perf: Skip the scan"),
        (["[Fix] Close it", "[New] Add it", "[Dev Deps] Update it"], "[Perf] Skip the scan"),
        (["[fix] close it", "[core] add it", "[docs] say it"], "[perf] skip the scan"),
        (["[Fix] Close it", "[Performance] Add it", "[Docs] Say it"], "[Performance] Skip the scan"),
        (["BUG: Close it", "ENH: Add it", "DOC: Say it"], "ENH: Skip the scan"),
        (["BUG: Close it", "PERF: Add it", "DOC: Say it"], "PERF: Skip the scan"),
        (["close it", "add it", "say it"], "skip the scan"),
        (["Close it", "Add it", "fix: say it"], "Skip the scan"),
        (["initial commit"], "Skip the scan"),
    ],
)
def test_a_title_takes_the_projects_style_once(history, subjects, expected):
    style = commit_style(*history.of({}, subjects))
    assert style.subject("Skip the scan") == expected == style.subject(expected)
    assert style.subject("JSON is parsed once").endswith("JSON is parsed once")
    assert style.examples == subjects[::-1] and not style.wants_sign_off


def test_only_peoples_commits_set_the_style(history):
    _, commit = history.of({}, ["Close it", "Merge branch 'x'", "v1.2.0", "Add it"])
    _, commit = history.of({}, ["build(deps): bump a"] * 5, parent=commit, author="dependabot[bot]")
    style = commit_style(*history.of({}, ["perf: go\n\nPevo-Experiment: a/exp-0001"] * 5, parent=commit))
    assert (style.examples, style.subject("Skip it")) == (["Add it", "Close it"], "Skip it")


def test_a_sign_off_is_asked_for_or_usual(history):
    assert commit_style(*history.of({"CONTRIBUTING.md": "We use the DCO.\n"})).wants_sign_off
    assert commit_style(*history.of({}, ["Go\n\nSigned-off-by: A <a@localhost>"] * 3)).wants_sign_off


BANS = [
    "We do not accept AI-generated code.",
    "Pull requests that were\nwritten with an LLM will be closed without review.",
    "Contributions **must not** include anything produced by large language models.",
    "The use of generative AI is prohibited in this project.",
    "Patches _may not_ contain text or code made with ChatGPT.",
    "## What we won't accept\n\n- Huge rewrites\n- Code generated by an LLM\n",
    "AI tools are welcome. Please don\u2019t open automated pull requests.",
    "<!-- Do not submit code written by AI. -->",
    "> [!NOTE]\n> Bug reports and other contributions made with an LLM will not be considered.",
    "If you use an LLM for a contribution, you will be banned without appeal.",
]
RULES = [
    "We do not accept undisclosed AI code.",
    "AI tools are welcome. Do not submit AI-generated code that you do not understand.",
    "You must disclose any use of AI in your pull request.",
    "Do not open pull requests with AI tools unless you have read every line.",
    "Do not use AI to write the description of a pull request.",
    "Pull requests that are entirely AI-generated will be closed.",
    "AI-assisted pull requests that don't pass the tests will be closed.",
    "Do not use AI tools on pull requests for a good first issue.",
    "If you are unsure of the licence of AI-generated code, don't submit it.",
    "If you cannot vouch for AI-generated code, do not submit it.",
]
NEITHER = [
    "AI tools are welcome.",
    "Do not submit code you do not understand.",
    "We do not accept pull requests that add new LLM providers.",
    "Do not use LLM calls in the tests of your pull request.",
    "Pull requests that fail the automated tests will be closed.",
    "Stale pull requests will be closed by an automated bot.",
    "Dependabot opens automated pull requests each week.",
    "```\nprompt = 'We do not accept AI-generated contributions.'\n```\n",
]


@pytest.mark.parametrize("text", [*BANS, *RULES, *NEITHER])
def test_a_ban_a_rule_or_neither(history, text):
    policy = ai_policy(*history.of({"CONTRIBUTING.rst": f"Hello.\n\n{text}\n"}, windows=True))
    assert (policy and policy.bans) == (None if text in NEITHER else text in BANS)


@pytest.mark.parametrize(
    "path",
    [".github/AI_POLICY.md", "docs/dev/llm-policy.rst", "agents.md", "CODE_OF_CONDUCT.md", "Readme", "AI.md"],
)
def test_a_ban_outranks_a_rule_and_is_quoted(history, path):
    ban = "We do not accept AI-generated contributions."
    policy = ai_policy(*history.of({"CONTRIBUTING.txt": RULES[0], path: f"Hello. {ban} Bye.\n"}))
    assert (policy.bans, policy.file, policy.quote) == (True, path, ban)


def test_a_library_about_models_has_no_policy(history):
    text = (
        "Never use an LLM to run code from the web. It rejects AI-generated content. Contributions welcome!"
    )
    assert ai_policy(*history.of({"README.md": text, "docs/guide/ai.md": text})) is None


def hooks(*entries):
    return {".pre-commit-config.yaml": json.dumps({"repos": [{"hooks": entries}]})}


def package(**fields):
    return {"package.json": json.dumps(fields, indent=2)}


RUFF = "ruff check --no-fix --force-exclude --output-format concise ./src/a.py"
FORMAT = "ruff format --force-exclude ./src/a.py"
CI = ".github/workflows/ci.yml"


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({}, []),
        ({"pyproject.toml": "[tool.ruff]\n"}, [RUFF]),
        ({"pyproject.toml": "[tool.ruff.format]\n"}, [FORMAT, RUFF]),
        ({"pyproject.toml": '[dependency-groups]\ndev = ["black", "mypy",\n  "flake8",\n]\n'}, []),
        ({CI: "- name: black --check\n- run: pip install -U black mypy\n# - run: flake8 src\n"}, []),
        ({CI: "- run: uv run ruff format --check .\n", "pyproject.toml": "[tool.black]\n"}, [FORMAT]),
        (
            {CI: "- run: python -m flake8 --max-line-length=99 --output-file x\n"},
            ["flake8 --max-line-length 99 ./src/a.py"],
        ),
        (
            {"Makefile": "lint:\n\t@black --check -l 99 src/ && mypy -p src\n"},
            ["black -q -l 99 ./src/a.py", "mypy --no-pretty ./src"],
        ),
        (
            {"Makefile": "lint:\n\tflake8 --select $(CODES) --config 'a;b' src\n"},
            ["flake8 --config a ./src/a.py"],
        ),
        ({"tox.ini": "[testenv]\ndeps =\n  pylint\ncommands = flake8 other\n", "other/b.py": ""}, []),
        ({"noxfile.py": 'session.run("pylint", "src")\n'}, ["pylint ./src/a.py"]),
        ({"setup.cfg": "[flake8]\n[mypy]\nfiles = src\n"}, ["flake8 ./src/a.py", "mypy --no-pretty"]),
        (hooks({"id": "ruff", "args": ["--fix"]}, {"id": "ruff-format"}), [FORMAT, RUFF]),
        (
            hooks({"id": "isort", "args": ["--profile=black"]}),
            ["isort -q --filter-files --profile black ./src/a.py"],
        ),
        (hooks({"id": "black", "exclude": "^src/"}, {"id": "pylint", "stages": ["manual"]}), []),
        ({".pre-commit-config.yaml": "repos: [1", "package.json": "[]", "pyproject.toml": "[["}, []),
    ],
)
def test_a_python_projects_tools(history, files, commands):
    commit = history.of(files | {"src/a.py": ""}, windows=True)
    assert [tool.command for tool in project_tools(*commit, ["src/a.py", "README.md"])] == commands


@pytest.mark.parametrize(
    ("files", "path", "expected"),
    [
        (
            package(scripts={"lint": "eslint . && prettier -c ."}),
            "a.js",
            "prettier: formatter, eslint: linter",
        ),
        (package(devDependencies={"standard": "^17"}), "a.js", "standard: linter"),
        (package(keywords=["standard", "eslint"]), "a.js", ""),
        (
            {"biome.json": "", "tsconfig.json": ""},
            "a.ts",
            "biome format: formatter, biome lint: linter, tsc: type checker",
        ),
        ({"tsconfig.json": "", ".prettierrc": ""}, "a.py", ""),
        ({"go.mod": ""}, "x/a.go", "gofmt: formatter, go vet: linter"),
        ({"Makefile": "f:\n\tgofmt -w $(filter-out b.go, $(ALL))\n", "b.go": ""}, "a.go", "gofmt: formatter"),
        ({"Cargo.toml": ""}, "src/a.rs", "cargo fmt: formatter"),
        (
            {"Cargo.toml": "", CI: "run: cargo clippy -- -D warnings"},
            "a.rs",
            "cargo fmt: formatter, cargo clippy: linter",
        ),
        ({".clang-format": ""}, "a.c", "clang-format: formatter"),
        ({"pyrightconfig.json": ""}, "tests/test_a.py", "pyright: type checker"),
        ({"mypy.ini": ""}, "tests/test_a.py", ""),
    ],
)
def test_other_projects_tools(history, files, path, expected):
    tools = project_tools(*history.of(files), [path])
    assert ", ".join(f"{tool.name}: {tool.kind}" for tool in tools) == expected
