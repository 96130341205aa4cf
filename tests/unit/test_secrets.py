"""Which values are secrets, and which files are held out."""

import base64
import json
from urllib.parse import quote

import pytest

from prefect_evo.config.schema import StudyConfig
from prefect_evo.hooks import secrets
from prefect_evo.hooks.secret_files import learn_link
from prefect_evo.repo.git import Repo
from prefect_evo.scope import Scope


@pytest.mark.parametrize(
    ("line", "masked"),
    [
        ("DB_PASSWORD=swordfish # Ours.", "swordfish"),
        ("DATABASE_URL=postgres://app:p%40ssw0rd@db/app", "p@ssw0rd"),
        ("STRIPE = 'a8Hk29dLq0'", "a8Hk29dLq0"),
        ("export A=1; export UPSTREAM=correct-horse-battery", "correct-horse-battery"),
        ("TARGET=https://example.org/T01/x9Yk2LmQ7", "https://example.org/T01/x9Yk2LmQ7"),
        ("HOOK=https://example.org/T01/x9Yk2LmQ7", "https://example.org/T01/x9Yk2LmQ7"),
        (r'SECRET="one\"two\nthree-four"', "three-four"),
        ("MYSQL_PWD=sunshine42", "sunshine42"),
        ("DB_PASSWORD=84736251", "84736251"),
        ("DB_PASSWORD: sunshine42", "sunshine42"),
        ("# OLD_TOKEN=sunshine42 was the last one", "sunshine42"),
        ("# Note: DB_PASSWORD=sunshine42", "sunshine42"),
        ("CONN=Server=db;User Id=sa;Password=sunshine42;Encrypt=true", "sunshine42"),
        ("JDBC_URL=jdbc:postgresql://db/app?user=app&password=sunshine42", "sunshine42"),
        ("API_URL=https://example.org/v1?apikey=sunshine42", "sunshine42"),
        ("JAVA_OPTS='-Xmx1g -Ddb.password=sunshine42'", "sunshine42"),
        ("NEO4J_AUTH=neo4j/sunshine42", "sunshine42"),
        ("DATABASE_URL=postgres://app:p@ssw0rdXy5@db/app", "p@ssw0rdXy5"),
        ("JAVA_OPTS=-Djavax.net.ssl.keyStorePassword=sunshine42", "sunshine42"),
        ("REDIS=cache:6380,password=sunshine42,ssl=True", "sunshine42"),
        ("MYSQL_DSN=app:sunshine42@tcp(db:3306)/app", "sunshine42"),
        ("DBPASS=sunshine42", "sunshine42"),
        ("METRIC=top_5_accuracy\nLOSS=mean_squared_error\nREDIS=localhost:6379\nTRAIN=train_data.csv", None),
        ("TOKEN_NAME=a8Hk29dLq0", "a8Hk29dLq0"),
        ("ATTN_IMPL=flash_attention_2\nENCODING=utf-8-sig\nSTAMP=%Y-%m-%d %H:%M\nSORT_KEY=timestamp", None),
        ("TOKEN_BUDGET=16777216\nDB_PASSWORD=12345678\n# Note: set DEBUG=true to see more output", None),
        ("ENV=production\nTHRESHOLD=0.123456789012\nDEBUG=true\nPOSTGRES_PASSWORD=postgres", None),
        ("API_URL=http://localhost:8000/v1\nDTYPE=bfloat16\nWEIGHTS=models/resnet101.pt", None),
        ("MODEL=all-MiniLM-L6-v2\nTOKEN=$(pass show x)\nAPI_KEY=${OTHER}\nRATE=1.5e-05", None),
    ],
)
def test_a_linked_value_is_a_secret_unless_it_is_a_setting(tmp_path, line, masked):
    (tmp_path / ".envrc").write_text(line, encoding="utf-16")
    learn_link("conf", str(tmp_path))
    assert masked in secrets._registered if masked else not secrets._registered


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("secrets.toml", '[db]\nuser = "app"\npassword = "sunshine42"'),
        ("secrets.yaml", "db:\r\n  host: db-1.example.org\r\n  password: sunshine42\r\n"),
        ("credentials.json", '{"db": {"user":"app","password":"sunshine42"}}'),
        (".npmrc", "registry=https://example.org/\n//example.org/:_authToken=sunshine42"),
        ("secrets.dev.properties", "db.password=sunshine42"),
        (".my.cnf", "[client]\nuser=app\npassword=sunshine42"),
        ("api_key.txt", "sunshine42\r\n"),
        (".pgpass", "localhost:5432:app:app:sunshine42\n"),
        (".NETRC", "machine example.org password sunshine42"),
        (".netrc", "machine example.org login someone password sunshine42"),
        (".git-credentials", "https://someone:sunshine42@example.org"),
    ],
)
def test_a_password_in_a_linked_key_file_is_a_secret(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    learn_link("conf", str(tmp_path))
    assert list(secrets._registered) == ["sunshine42"]


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("PARTITION_KEY", "order_line_id", False),
        ("TOKEN_ENCODING", "cl100k_base", False),
        ("PARTITION_KEY", "a8Hk29dLq0", True),
        ("API_KEY_STAGING", "correct-horse", True),
        ("GIT_CONFIG_KEY_0", "safe.directory", False),
        ("OLDPWD", "/a/folder/that/is/gone", False),
    ],
)
def test_a_variable_that_names_a_column_or_the_like_is_no_secret(name, value, is_secret):
    assert secrets.is_secret(name, value) == is_secret


@pytest.mark.parametrize("before", [b"", b"a", b"ab"])
def test_an_encoded_secret_is_masked(monkeypatch, before):
    monkeypatch.setenv("SERVICE_TOKEN", secret := 'dummy/"sécret" 123')
    for text in (
        base64.b64encode(before + secret.encode() + b"!").decode(),
        quote(secret),
        json.dumps(secret),
    ):
        assert secrets.MASK in secrets.mask(text) and len(secrets.mask(text)) <= 16


SPLITS = {"sets/train.csv": "", "sets/val.csv": ""}


@pytest.mark.parametrize(
    ("holdout", "files", "hidden", "absent"),
    [
        ("python bench.py sets/val.csv", {"bench.py": "open('sets/train.csv')", **SPLITS}, "sets/val.csv", 1),
        (
            "python bench.py --split val",
            {"bench.py": "open(f'sets/{split}.csv')", **SPLITS},
            "sets/val.csv",
            0,
        ),
        (
            "sh held.sh",
            {"held.sh": "cat sets/*.csv", "bench.py": "Path('sets') / 'train.csv'", **SPLITS},
            "held.sh sets/val.csv",
            2,
        ),
        ("python bench.py --more", {"holdout/a.txt": "", "src/holdout.py": ""}, "holdout/a.txt", 1),
        (
            "python held.py",
            {
                "held.py": "import solution, answers\nfrom src import rare",
                "answers.py": "",
                "src/rare.py": "",
            },
            "answers.py held.py",
            2,
        ),
        (
            "pytest tests/test_more.py",
            {"tests/test_more.py": "open('tests/more.json')", "tests/more.json": ""},
            "tests/more.json tests/test_more.py",
            0,
        ),
    ],
)
def test_what_only_the_held_out_check_needs_is_hidden(bare, holdout, files, hidden, absent):
    bare.commit(files)
    repo, config = Repo.at(bare.root), StudyConfig(benchmark="python bench.py", goal="min", holdout=holdout)
    held_out = Scope(repo, repo.head(), config).held_out
    assert (sorted(held_out.files), len(held_out.absent)) == (hidden.split(), absent)


SHARED = "import sys, solution\nopen(sys.argv[1])"
BY_FLAG = "open('sets/qa_test.csv' if '--last' in sys.argv else 'sets/qa_dev.csv')"
RULES = "bench:\n\tpython bench.py sets/a.csv\ncheck: sets/b.csv\n\tpython bench.py sets/b.csv\n"
BELOW = {"sub/Makefile": RULES, "sub/bench.py": SHARED, "sub/sets/a.csv": "", "sub/sets/b.csv": ""}
SCRIPTS = {"scripts": {"bench": "python bench.py sets/a.csv", "check": "python bench.py sets/b.csv"}}


@pytest.mark.parametrize(
    ("measuring", "holdout", "files", "hidden"),
    [
        (
            "python bench.py configs/a.yaml",
            "python bench.py configs/b.yaml",
            {f"configs/{name}.yaml": f"sets: sets/{name}.csv" for name in "ab"},
            "configs/b.yaml sets/b.csv",
        ),
        (
            "python bench.py configs/a.json",
            "python bench.py configs/b.json",
            {f"configs/{name}.json": json.dumps({"sets": f"sets/{name}.csv"}) for name in "ab"},
            "configs/b.json sets/b.csv",
        ),
        (
            "python bench.py --config a.json",
            "python bench.py --config b.json",
            {f"{name}.json": json.dumps({"sets": f"sets/{name}.csv"}) for name in "ab"},
            "b.json sets/b.csv",
        ),
        (
            "python bench.py data=small",
            "python bench.py data=other",
            {
                "bench.py": "@hydra.main(config_path='conf', config_name='all')",
                "conf/all.yaml": "defaults:\n  - data: small",
                "conf/data/small.yaml": "path: sets/a.csv",
                "conf/data/other.yaml": "path: sets/b.csv",
            },
            "conf/data/other.yaml sets/b.csv",
        ),
        (
            "cargo bench --bench a",
            "cargo bench --bench=b",
            {"Cargo.toml": ""} | {f"benches/{one}.rs": f'include_str!("../sets/{one}.csv")' for one in "ab"},
            "benches/b.rs sets/b.csv",
        ),
        ("make -C sub bench", "make -C sub check", BELOW, "sets/b.csv sub/sets/b.csv"),
        ("make --directory=sub bench", "make --directory=./sub/ check", BELOW, "sets/b.csv sub/sets/b.csv"),
        ("cd 'sub' && make bench", "cd 'sub' && make check", BELOW, "sets/b.csv sub/sets/b.csv"),
        ("make bench", "RUSTFLAGS='-C opt-level=3' make check", {"Makefile": RULES}, "sets/b.csv"),
        (
            "npm --prefix sub run bench",
            "yarn --cwd sub check",
            BELOW | {"sub/package.json": json.dumps(SCRIPTS), "sub/Makefile": ""},
            "sets/b.csv sub/sets/b.csv",
        ),
        ("make -f rules.mk bench", "make -f rules.mk check", {"rules.mk": RULES}, "sets/b.csv"),
        ("make bench", "make check", {"Makefile": RULES}, "sets/b.csv"),
        ("make bench", "make check", {"Makefile": "B = sets/b.csv\ncheck:\n\tcat $(B)"}, "sets/b.csv"),
        ("python bench.py --seed 1", "python bench.py --seed 2", {"bench.py": BY_FLAG}, ""),
        ("python bench.py", "python held.py", {"bench.py": BY_FLAG, "held.py": "import bench"}, "held.py"),
        (
            "python bench.py --split val",
            "python bench.py --split test",
            {"bench.py": "open('all.yaml')", "all.yaml": "val: sets/a.csv\ntest: sets/b.csv"},
            "sets/b.csv sets/qa_test.csv",
        ),
        ("npm run bench", "npm run check", {"package.json": json.dumps(SCRIPTS)}, "sets/b.csv"),
        ("python bench.py", "python bench.py --last", {"bench.py": BY_FLAG}, "sets/qa_test.csv"),
        (
            "python bench.py --split dev",
            "python bench.py --split test",
            {"bench.py": "open(f'sets/qa_{split}.csv')"},
            "sets/qa_test.csv",
        ),
        (
            "python bench.py",
            "python held.py",
            dict.fromkeys(("bench.py", "held.py", "threshold_output.py"), "import threshold_output"),
            "held.py",
        ),
    ],
)
def test_data_is_hidden_where_both_sides_share_a_script(bare, measuring, holdout, files, hidden):
    data = {f"sets/{name}.csv": "" for name in ("a", "b", "qa_dev", "qa_test")}
    bare.commit({"bench.py": SHARED} | data | files)
    config = StudyConfig(benchmark=measuring, goal="min", holdout=holdout, gates=["yarn test"])
    repo = Repo.at(bare.root)
    assert sorted(Scope(repo, repo.head(), config).held_out.files) == hidden.split()


def test_code_stays_visible_where_nothing_shows_what_the_benchmark_runs(bare):
    bare.git("rm", "-rq", "tests")
    bare.commit({"held.py": "import solution\nopen('more.json')", "more.json": ""})
    repo, config = Repo.at(bare.root), StudyConfig(benchmark="tool", goal="min", holdout="python held.py")
    assert Scope(repo, repo.head(), config).held_out.files == {"held.py", "more.json"}


def test_data_beside_a_held_out_script_outside_the_repository_is_unreadable(bare):
    (script := bare.outside / "held.py").write_text("open(Path(__file__).parent / 'answers.json')")
    (answers := bare.outside / "answers.json").write_text("{}")
    repo, config = Repo.at(bare.root), StudyConfig(benchmark="true", goal="min", holdout=f"python {script}")
    assert {*Scope(repo, repo.head(), config).held_out.unreadable} == {str(script), str(answers)}
