import json

from prefect_evo.hosts.base import Call, Host, HostReport, Launch
from prefect_evo.hosts.layout import Entry, Layout, Target, plugin_source, skill_files

# An empty list would mean all tools. The to-do list touches nothing.
_TOOLSETS = {"none": "todo", "read": "file", "edit": "file", "shell": "file,terminal"}
_MANIFEST = "name: pevo\nversion: '1'\ndescription: Events, directives and verdicts for pevo.\n"


class Hermes(Host):
    name = "hermes"
    title = "Hermes"
    program = "hermes"
    package = "uv tool install hermes-agent"
    home_variable = "HERMES_HOME"
    default_home = "~/.hermes"
    guards_files = False
    streams_usage = False
    runs_pevo = False
    has_projects = False

    def launch(self, call: Call) -> Launch:
        arguments = ["--toolsets", _TOOLSETS[call.access], "--usage-file", str(call.scratch / "usage.json")]
        # Without a shell, its reminders to run the tests would only cost requests.
        env = {} if call.access == "shell" else {"HERMES_VERIFY_ON_STOP": "0"}
        return Launch([*arguments, *call.model_as("--model"), "-z", call.prompt], env, stdin=False)

    def conclude(self, call: Call, stdout: str, report: HostReport) -> None:
        """Read the result. It exits with 0 after a model's error, and prints that as if it were an answer."""
        usage = json.loads((call.scratch / "usage.json").read_bytes())
        report.finished, report.words = True, stdout.strip()
        report.tokens, report.dollars = usage.get("total_tokens") or 0, usage.get("estimated_cost_usd") or 0
        if usage.get("failed"):
            report.error = str(usage.get("failure") or report.words or "an error")

    def layout(self, target: Target) -> Layout:
        folder = self.home()
        files = skill_files(folder, with_roles=True)
        files[folder / "plugins/pevo/plugin.yaml"] = _MANIFEST
        files[folder / "plugins/pevo/__init__.py"] = plugin_source(self.name, "hermes.py")
        return Layout(files, {folder / "config.yaml": [Entry(("plugins", "enabled"), "pevo")]})
