import { tell } from "./client.mjs";

// OpenClaw may register a plugin more than once in a process.
const folders = (globalThis[Symbol.for("pevo.folders")] ??= new Map());

export default {
  id: "pevo",
  register(api) {
    const report = (name, { sessionId, workspaceDir }, more) => {
      if (workspaceDir) folders.set(sessionId, workspaceDir);
      return tell(name, sessionId, folders.get(sessionId), more);
    };
    api.on("before_prompt_build", ({ prompt }, context) => {
      const prependContext = report("UserPromptSubmit", context, { prompt });
      if (prependContext) return { prependContext };
    });
    api.registerAgentToolResultMiddleware(
      ({ toolName, args, result }, context) => {
        const text = report("PostToolUse", context, { tool_name: toolName, tool_input: args });
        if (text) return { result: { ...result, content: [...result.content, { type: "text", text }] } };
      },
      { runtimes: ["openclaw"] },
    );
    api.on("agent_end", (_, context) => void report("Stop", context, { deaf: true }));
    api.on("session_end", (_, context) => {
      report("SessionEnd", context);
      folders.delete(context.sessionId);
    });
  },
};
