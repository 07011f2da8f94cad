// Who is speaking, and where.
import { state, warn } from "./state.js";

const MINUTE = 60_000;

export const inGroup = (chat) => ["group", "channel"].includes(chat.type) || /:(group|channel):/i.test(chat.session_key);
export const sameSender = (a, b) => a.session_key === b.session_key && a.provider === b.provider && a.sender_id === b.sender_id;
export const samePlace = (a, b) => a.provider === b.provider && a.chat_id === b.chat_id && a.origin === b.origin;

export function originOf({ trigger, inputProvenance, messageProvider }) {
  if (trigger === "heartbeat" || trigger === "cron") return trigger;
  if (inputProvenance?.kind === "inter_session") return "inter_session";
  if (trigger !== "user" || inputProvenance?.kind === "internal_system") return "internal";
  return messageProvider ? "user" : "headless";
}

const sharedType = (address) =>
  /(?:^|:)(group|channel):/i.exec(address)?.[1].toLowerCase() ?? (/@(g\.us|newsletter|broadcast)$/i.test(address) ? "group" : undefined);

function isSenders(address, senderId) {
  const bare = (id) => id.toLowerCase().replace(/^\+|@s\.whatsapp\.net$/g, "");
  return Boolean(address && senderId) && [address, address.replace(/^[^:]+:(user:)?/, "")].some((id) => bare(id) === bare(senderId));
}

/** The chat with its type, which a key such as the main one does not show. In doubt it is a group, so nothing leaks. */
export function typed(chat) {
  const type = sharedType(chat.chat_id) ?? chat.type ?? (isSenders(chat.chat_id, chat.sender_id) ? "direct" : undefined);
  const shown = /:(direct|dm|group|channel|explicit):/i.test(chat.session_key);
  // With no chat and no sender, as on OpenClaw's HTTP endpoint, it passes the provider's name as the id.
  const nowhere = !chat.sender_id && (!chat.chat_id || chat.chat_id === chat.provider);
  if (shown || nowhere || chat.origin !== "user" || (chat.provider ?? "webchat") === "webchat") {
    return { ...chat, type: chat.type === "direct" ? undefined : chat.type };
  }
  if (!type && !state.warnedOfType) {
    state.warnedOfType = true;
    warn(`OpenClaw does not show whether a chat on ${chat.provider} is private, so it counts as a group. Set session.dmScope to "per-channel-peer"`);
  }
  return { ...chat, type: type ?? "group" };
}

/** The chat of an inbound message or a command, whose hooks name it otherwise than a run's do. */
export function inboundChat({ sessionKey, agentId, senderId }, provider, conversation, from) {
  // Some channels give the sender's own address in a group too, so it counts only if no group can be on this key.
  const direct = isSenders(conversation, senderId) || (state.groupsApart && isSenders(from, senderId));
  return {
    agent: agentId ?? /^agent:([^:]+):/.exec(sessionKey)?.[1] ?? "main",
    session_key: sessionKey,
    provider,
    chat_id: (conversation || sessionKey).replace(/^([^:]+):(?=.)/, (whole, prefix) =>
      [provider, "channel", "chat", "direct", "dm", "group", "thread", "user"].includes(prefix) ? "" : whole),
    sender_id: senderId,
    origin: "user",
    type: sharedType(from) ?? (direct ? "direct" : undefined),
  };
}

export const nameOf = (chat) => JSON.stringify([chat.session_key, chat.provider, chat.chat_id, chat.sender_id]);
export const asRunsKnowIt = (chat) => state.chats.get(nameOf(chat)) ?? typed(chat);
export const runOf = (ctx) => state.runs.findLast((run) => run.id === ctx.runId && run.chat.session_key === ctx.sessionKey);

export function forgetOld() {
  const now = Date.now();
  state.runs = state.runs.filter((run) => now - (run.ended ?? run.started) < (run.ended ? 10 : 720) * MINUTE).slice(-2000);
  state.inbox = state.inbox.filter((message) => now - message.at < 720 * MINUTE).slice(-2000);
  if (state.chats.size > 10_000) state.chats.delete(state.chats.keys().next().value);
}
