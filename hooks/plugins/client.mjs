// Installed by pevo. `pevo update` rewrites this file, and `pevo uninstall` removes it.
import { spawnSync } from "node:child_process";

const HOOK = ["pevo", "hook", "HOST"];

// Reports an event, and returns what the model should be told. A `deaf` event leaves the mail for later.
export function tell(hook_event_name, session_id, cwd, more = {}) {
  try {
    const input = JSON.stringify({ hook_event_name, session_id, cwd, ...more });
    const { stdout } = spawnSync(HOOK[0], HOOK.slice(1), { input, encoding: "utf8", timeout: 10000 });
    const answer = JSON.parse(stdout || "{}");
    return answer.reason ?? answer.hookSpecificOutput?.additionalContext ?? "";
  } catch {
    return "";
  }
}
