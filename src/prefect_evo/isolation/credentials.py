"""Where a user's credentials lie."""

import os

from .files import content_of, is_within, names_in, paths_in

_IN_HOME = """
    .ssh .gnupg .aws .azure .kube .docker .oci .prefect .netrc .pypirc .pgpass .my.cnf .s3cfg .boto .kaggle
    .modal.toml .e2b .terraformrc .databrickscfg .pki .mozilla .thunderbird .claude .claude.json .codex
    .cursor .gemini .hermes .openclaw .pi .config/gh .config/glab-cli .config/hub .config/gcloud .config/doctl
    .config/rclone .config/op .config/sops .config/github-copilot .config/cursor .config/opencode
    .config/daytona .config/containers .config/google-chrome .config/chromium .config/BraveSoftware
    .config/microsoft-edge .config/Slack .config/Code .cache/mozilla .cache/google-chrome .cache/chromium
    .local/share/keyrings .local/share/python_keyring .local/share/kwalletd .local/share/fish snap/firefox
    Library/Keychains Library/Cookies Library/Safari Library/Mail Library/Messages Library/Caches/Google
    Library/Caches/Firefox
"""
_IN_APPLICATION_SUPPORT = ("Google", "Firefox", "BraveSoftware", "Microsoft Edge", "Slack", "Code", "Cursor")
_OF_THE_MACHINE = "/run/docker.sock /run/podman /run/containerd /run/secrets /run/credentials"
NAMED_BY = """
    SSH_AUTH_SOCK XDG_RUNTIME_DIR GNUPGHOME NETRC KUBECONFIG DOCKER_CONFIG GH_CONFIG_DIR PREFECT_HOME
    GOOGLE_APPLICATION_CREDENTIALS CLOUDSDK_CONFIG AZURE_CONFIG_DIR AWS_SHARED_CREDENTIALS_FILE
    AWS_WEB_IDENTITY_TOKEN_FILE CLAUDE_CONFIG_DIR CODEX_HOME HF_TOKEN_PATH
"""
_MOVED_BY = {".config": "XDG_CONFIG_HOME", ".cache": "XDG_CACHE_HOME", ".local/share": "XDG_DATA_HOME"}
_HOMES_OF_TOOLS = ("HF_HOME", "CARGO_HOME")
_FILE_WORDS = ("credential", "secret", "password", "oauth", "api_key", "api-key", "apikey", "tokens")
_FILE_ENDS = ("token", "token.json", "auth.json", "auth.toml", "_history", ".key", ".p12", ".kdbx", ".env")
_MOST_FOLDERS = 200

SETTINGS = """
    .gitconfig .config/git/config .npmrc .yarnrc .yarnrc.yml .bunfig.toml .config/pip/pip.conf .pip/pip.conf
    .config/uv/uv.toml .condarc .m2/settings.xml .gradle/gradle.properties .bundle/config .cargo/config.toml
    .bashrc .bash_profile .profile .zshrc .zshenv .zprofile .config/fish/config.fish .bash_aliases
"""
"""Files that tools need, and that may hold a key among their settings."""
_SETTING_WORDS = (b"token", b"secret", b"password", b"_auth", b"authident", b"_key", b"apikey", b"header")
_SETTING_ENDS = (b"_pat", b"_pass", b"_pwd")


def well_known(home: str) -> "list[str]":
    """Those that exist, and that this user could read."""
    found = [path for name in _IN_HOME.split() for path in _places_of(name, home)]
    found += [f"{home}/Library/Application Support/{name}" for name in _IN_APPLICATION_SUPPORT]
    found += [*_OF_THE_MACHINE.split(), f"/run/user/{os.getuid()}"]
    named = (os.environ.get(name, "") for name in NAMED_BY.split())
    found += [path for path in named if path.startswith("/") and not is_within(home, path)]
    return [path for path in found if os.access(path, os.R_OK)]


def search(home: str, checkouts: "list[str]") -> "list[str]":
    """Others, by their names: in the folders where tools keep settings, and in and beside the checkouts."""
    hidden_folders = [f"{home}/{name}" for name in names_in(home) if name.startswith(".")]
    folders = [home, *hidden_folders]
    for parent in (*_places_of(".config", home), *_places_of(".local/share", home)):
        folders += paths_in(parent)
    folders += [*_places_of(".cache/huggingface", home), *filter(None, map(os.environ.get, _HOMES_OF_TOOLS))]
    found = [
        f"{folder}/{name}" for folder in folders for name in names_in(folder) if _is_key_file(folder, name)
    ]
    for checkout in checkouts:
        inside, beside = paths_in(checkout), paths_in(os.path.dirname(checkout))
        for folder in {checkout, *inside[:_MOST_FOLDERS], *beside[:_MOST_FOLDERS]}:
            found += _key_files_of_project(folder)
    return found


def _places_of(name: str, home: str) -> "list[str]":
    """In the home, and where a variable has moved it to."""
    places = [f"{home}/{name}"]
    for usual, variable in _MOVED_BY.items():
        if is_within(name, usual) and os.environ.get(variable, "").startswith("/"):
            places.append(os.environ[variable] + name[len(usual) :])
    return places


def _key_files_of_project(folder: str) -> "list[str]":
    env_files = [f"{folder}/{name}" for name in names_in(folder) if name.startswith(".env")]
    settings = {path: content_of(path) for path in (f"{folder}/.npmrc", f"{folder}/.git/config")}
    with_keys = [path for path, content in settings.items() if without_keys(content) != content]
    return [*filter(os.path.isfile, env_files), *with_keys]


def _is_key_file(folder: str, name: str) -> bool:
    path, name = f"{folder}/{name}", name.lower()
    if name.endswith(".pem"):  # Many are certificates, which a command needs.
        return b"PRIVATE KEY" in content_of(path)
    if name == ".password-store" or name.endswith(_FILE_ENDS) or any(word in name for word in _FILE_WORDS):
        return os.path.isfile(path) or (name.startswith(".") and name != ".env")
    return False


def without_keys(settings: bytes) -> bytes:
    """A file of settings in which each key is left blank. A private registry then refuses, and says why."""
    return b"\n".join(map(_without_key, settings.split(b"\n")))


def _without_key(line: bytes) -> bytes:
    if line.lstrip().startswith((b"<password>", b"<passphrase>")):
        return b""
    name, sign, value = line.partition(b"=" if b"=" in line else b": ")
    words = line.split()
    if words[:1] == [b"set"]:  # In fish, a space stands for the sign.
        variable = next((word for word in words[1:] if not word.startswith(b"-")), b"set")
        before, _, value = line.partition(variable)
        name, sign = before + variable, b" "
    if value and _names_a_key(name):
        return name + sign + b'""'
    start, scheme, rest = line.partition(b"://")
    if b"@" in rest.partition(b"/")[0] and not start.endswith(b"ssh"):
        return start + scheme + rest.partition(b"@")[2]
    return line


def _names_a_key(start: bytes) -> bool:
    """`start` is a line up to its value, such as `export NAME` or `declare -x NAME`."""
    words = [word for word in start.lower().split() if not word.startswith(b"-")]
    if not 0 < len(words) <= 2 or words[0].startswith(b"#"):
        return False
    return words[-1].endswith(_SETTING_ENDS) or any(word in start.lower() for word in _SETTING_WORDS)
