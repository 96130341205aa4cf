import { tell } from "./client.mjs";

export const Pevo = async ({ directory }) => {
  const open = new Set();
  const end = (id) => open.delete(id) && tell("SessionEnd", id, directory);
  return {
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created") tell("SessionStart", properties.info.id, directory, { deaf: true });
      if (type === "session.idle") tell("Stop", properties.sessionID, directory, { deaf: true });
      if (type === "session.deleted") end(properties.info.id);
    },
    "chat.message": async ({ sessionID }, { parts }) => {
      open.add(sessionID);
      const typed = parts.findLast((part) => part.type === "text");
      const mail = tell("UserPromptSubmit", sessionID, directory, { prompt: typed?.text, deaf: !typed });
      if (mail) typed.text += `\n\n${mail}`;
    },
    "tool.execute.after": async ({ sessionID, tool, args }, result) => {
      const deaf = typeof result?.output !== "string";
      const mail = tell("PostToolUse", sessionID, directory, { tool_name: tool, tool_input: args, deaf });
      if (mail) result.output += `\n\n${mail}`;
    },
    dispose: async () => [...open].forEach(end),
  };
};
