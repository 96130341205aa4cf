import { tell } from "./client.mjs";

export default function (pi) {
  const report = (name, context, more) => tell(name, context.sessionManager.getSessionId(), context.cwd, more);
  pi.on("session_start", (_, context) => void report("SessionStart", context, { deaf: true }));
  pi.on("before_agent_start", ({ prompt }, context) => {
    const content = report("UserPromptSubmit", context, { prompt });
    if (content) return { message: { customType: "pevo", content, display: true } };
  });
  pi.on("tool_result", ({ toolName, input, content }, context) => {
    const text = report("PostToolUse", context, { tool_name: toolName, tool_input: input });
    if (text) return { content: [...content, { type: "text", text }] };
  });
  pi.on("agent_end", (_, context) => {
    const text = report("Stop", context);
    if (text) pi.sendUserMessage(text, { deliverAs: "followUp" });
  });
  pi.on("session_shutdown", (_, context) => void report("SessionEnd", context));
}
