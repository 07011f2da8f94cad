// OpenClaw loads and registers a plugin several times in one process, and every copy must see the same state.
export const state = (globalThis[Symbol.for("memory-console")] ??= { runs: [], inbox: [], chats: new Map(), queue: [] });

export function warn(what, error) {
  state.log.warn(`memory-console: ${what}${error ? ` (${error.cause?.code ?? error.message})` : ""}`);
}
