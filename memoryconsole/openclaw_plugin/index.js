// Tells Memory Console what is said, and by whom. The console decides what is stored and what is recalled.
import { randomUUID } from "node:crypto";
import { homedir } from "node:os";
import { join } from "node:path";
import { asRunsKnowIt, forgetOld, inboundChat, inGroup, nameOf, originOf, runOf, samePlace, sameSender, typed } from "./chats.js";
import { ask, enqueue, gatewayStart, gatewayStop } from "./console.js";
import { state } from "./state.js";
import { TOOLS, useTool } from "./tools.js";

const DEFAULTS = { timeoutMs: 17_000, queueSize: 1000 }; // Just over a policy's default deadline for deep recall.
const NEVER_SENT = /(^|:)incognito-|:active-memory:/i;
const NO_REPLY = /^(NO_REPLY|HEARTBEAT_OK)?$/;
const COMMAND = /^\/[\w-]+(@\w+)?(\s|$)/;
const OUR_COMMAND = /^\/active[-_]memory(@\w+)?(\s+|$)/i;
const SWITCH = /^(on|off|(en|dis)abled?|never)\b/i;
const PERSONAL = /^((status|show|never|forget)\b|$)/i; // These change nothing for the rest of a group.

const textOf = ({ content }) => (typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("")).trim();

/** How many stored messages the model still has: what people wrote, and one final answer to each. */
function historyLength(messages) {
  let count = 0;
  let awaited = false;
  for (const message of messages) {
    if (message.role === "user") {
      const text = textOf(message);
      awaited = Boolean(text) && !COMMAND.test(text) && (message.provenance?.kind ?? "external_user") === "external_user";
      count += awaited;
    } else if (awaited && message.role === "assistant" && !["toolUse", "error"].includes(message.stopReason)) {
      awaited = NO_REPLY.test(textOf(message));
      count += !awaited;
    }
  }
  return Math.min(count, 10_000);
}

function messageReceived(event, ctx) {
  if (!ctx.sessionKey || NEVER_SENT.test(ctx.sessionKey)) return;
  if (event.providerUpdate?.kind.startsWith("edited_")) return; // Only a live location's moves come this way.
  const { senderName, channelName } = event.metadata ?? {};
  const chat = inboundChat(ctx, ctx.channelId, ctx.conversationId, event.from);
  Object.assign(chat, { sender_name: senderName?.slice(0, 200), chat_name: channelName?.slice(0, 200) });
  const text = (event.content ?? "").trim();
  forgetOld();
  state.inbox.push({ chat, text, id: event.messageId, at: Date.now() });
  // It may be merged into a running turn at any moment, with no further hook.
  for (const run of state.runs) if (!run.ended && run.chat.session_key === ctx.sessionKey) run.voices.push(chat);
}

function startRun(event, ctx, named) {
  const text = event.currentUserMessage ?? event.prompt ?? "";
  const own = state.inbox.filter((message) => sameSender(message.chat, named));
  const here = own.filter((message) => message.chat.chat_id === named.chat_id);
  const same = (message) => message.text === text.trim();
  // OpenClaw may cut a mention from a message, or join several in one prompt.
  const alike = (message) => text.includes(message.text) || message.text.includes(text.trim());
  // The two hooks may name one chat differently. The words then tell which it is, unless they were sent to several.
  const elsewhere = own.filter(same);
  const only = elsewhere.every((message) => message.chat.chat_id === elsewhere[0].chat.chat_id) ? elsewhere.at(-1) : undefined;
  const source = own.find(({ id }) => id === ctx.runId) ?? here.findLast(same) ?? here.findLast(alike) ?? only;
  const { type, sender_name, chat_name } = (source ?? here.at(-1))?.chat ?? state.chats.get(nameOf(named)) ?? {};
  const chat = typed({ ...named, type, sender_name, chat_name });
  if (source && chat.origin === "user") {
    state.chats.set(nameOf(source.chat), chat);
    state.inbox.splice(state.inbox.indexOf(source), 1);
  }
  const started = Date.now();
  const waiting = state.inbox.filter((message) => message.chat.session_key === chat.session_key && message.at >= (source?.at ?? started));
  const messages = event.messages ?? [];
  const turn = { chat, text, turn_id: ctx.runId ?? randomUUID(), at: new Date(started), history_length: historyLength(messages) };
  forgetOld();
  state.runs.push({ id: ctx.runId, chat, turn, started, seen: messages.length, voices: waiting.map((message) => message.chat) });
  return state.runs.at(-1);
}

async function beforePromptBuild(event, ctx) {
  if (!ctx.sessionKey || NEVER_SENT.test(ctx.sessionKey)) return;
  const chat = {
    agent: ctx.agentId ?? "main",
    session_key: ctx.sessionKey,
    provider: ctx.messageProvider,
    chat_id: ctx.channelId,
    sender_id: ctx.senderId,
    origin: originOf(ctx),
  };
  // A retry brings the runtime's own "continue" prompt. Sending the first one again gets the first answer again.
  const earlier = ctx.runId && runOf(ctx);
  const run = earlier && sameSender(earlier.chat, chat) ? earlier : startRun(event, ctx, chat);
  run.ended = undefined;
  const { text, turn_id, at } = run.turn;
  if (!text.trim()) return;
  if (run.chat.origin === "user" && OUR_COMMAND.test(text.trim())) {
    // OpenClaw took it for a message, and does not say here whether the sender is authorised.
    run.reply ??= await carryOut(run.turn, false);
    return { prependContext: `The user sent a memory command. Tell them its answer: ${run.reply}` };
  }
  const answer = await ask(run.turn);
  if (!answer && !run.sent && run.chat.origin === "user") enqueue("messages", { chat: run.chat, text, message_id: turn_id, at });
  run.sent = true;
  if (answer?.context) return { prependContext: answer.context };
}

/** Stores the messages that were merged into this run. Any other that is waiting will get a turn of its own. */
function agentEnd(event, ctx) {
  const run = runOf(ctx);
  if (!run) return;
  run.ended = Date.now();
  const said = (event.messages ?? []).filter((message) => message.role === "user");
  const added = (event.messages ?? []).slice(run.seen + 1).filter((message) => message.role === "user");
  const merged = ({ chat, id, text }) =>
    said.some(({ idempotencyKey, __openclaw: { transport, senderId } = {} }) =>
      idempotencyKey === `${id}:user` || (id && transport?.messageId === id && senderId === chat.sender_id)) ||
    (text !== run.turn.text.trim() && added.some((message) => !message.__openclaw?.senderId && textOf(message) === text));
  const heard = state.inbox.filter(({ chat }) => run.voices.includes(chat)).filter(merged);
  for (const message of heard) {
    state.inbox.splice(state.inbox.indexOf(message), 1);
    const { text, id = randomUUID(), at } = message;
    const chat = asRunsKnowIt(message.chat);
    if (text && !COMMAND.test(text)) enqueue("messages", { chat, text, message_id: id, at: new Date(at) });
    if (sameSender(chat, run.chat) && samePlace(chat, run.chat)) continue;
    if (inGroup(run.chat) && samePlace(chat, run.chat)) run.answers = { chat, turn_id: id };
    else run.mixed = true;
  }
  // A channel may merge a message without ever announcing it.
  const senders = [run, ...heard].map(({ chat }) => chat.sender_id);
  run.mixed ||= added.some(({ __openclaw: { senderId } = {} }) => senderId && !senders.includes(senderId));
}

/** A reply to people in different chats may hold what any of them said, so it belongs in the memory of none. */
function llmOutput(event, ctx) {
  const run = runOf(ctx);
  const text = (event.assistantTexts ?? []).filter((part) => !NO_REPLY.test(part.trim())).join("\n\n");
  if (run?.chat.origin !== "user" || !text || event.lastAssistant?.stopReason === "error") return;
  const mayBeMixed = !run.ended && run.voices.some((chat) => !samePlace(asRunsKnowIt(chat), run.chat));
  if (run.mixed || mayBeMixed || run.reply) return;
  enqueue("replies", { chat: run.chat, turn_id: run.turn.turn_id, ...run.answers, text, at: new Date() });
}

async function command(ctx) {
  if (!ctx.sessionKey || NEVER_SENT.test(ctx.sessionKey)) return { text: "Nothing is stored or recalled in this chat." };
  const guess = inboundChat(ctx, ctx.channel, ctx.channel === "webchat" ? ctx.sessionKey : ctx.from, ctx.from);
  const sent = state.inbox.findLast(({ chat, text }) => sameSender(chat, guess) && OUR_COMMAND.test(text));
  if (sent) state.inbox.splice(state.inbox.indexOf(sent), 1);
  const text = `/active-memory ${ctx.args ?? ""}`.trim();
  const turn = { chat: asRunsKnowIt(sent?.chat ?? guess), text, turn_id: randomUUID(), at: new Date() };
  return { text: await carryOut(turn, ctx.isAuthorizedSender) };
}

/** Gives the answer to a command. A switch waits for a console that is down, and holds from when it was sent. */
async function carryOut(turn, authorised) {
  const words = turn.text.trim().replace(OUR_COMMAND, "");
  if (inGroup(turn.chat) && !authorised && !PERSONAL.test(words)) {
    return "You are not allowed to change memory for this group. For yourself, use /active-memory show, forget or never.";
  }
  const answer = await ask(turn);
  if (answer) return answer.reply ?? "Memory is switched off here, so nothing is stored or recalled.";
  // Only the switch itself goes to disk, and not whatever was written after it.
  const queued = SWITCH.test(words) && enqueue("turns", { ...turn, text: `/active-memory ${SWITCH.exec(words)[0]}` });
  return `Memory Console is not answering. ${queued ? "Your change is queued, ahead of whatever you write next." : "Try again later."}`;
}

export default {
  id: "memory-console",
  name: "Memory Console",
  register(api) {
    const config = { ...DEFAULTS, ...api.pluginConfig };
    const stateDir = () => api.runtime?.state?.resolveStateDir(process.env) ?? process.env.OPENCLAW_STATE_DIR ?? join(homedir(), ".openclaw");
    const routing = api.config && JSON.stringify([api.config.session, api.config.bindings]);
    const groupsApart = Boolean(routing) && !/"groupScope":"main"|"scope":"global"/.test(routing);
    if (config.url) Object.assign(state, config, { url: config.url.replace(/\/+$/, ""), log: api.logger, stateDir, groupsApart });
    api.on("message_received", messageReceived);
    api.on("before_prompt_build", beforePromptBuild, { timeoutMs: config.timeoutMs + 1000 });
    api.on("agent_end", agentEnd);
    api.on("llm_output", llmOutput);
    api.on("gateway_start", gatewayStart);
    api.on("gateway_stop", gatewayStop);
    api.registerCommand({
      name: "active-memory",
      description: "See, forget or pause what is remembered: show, forget, never, off, on, status.",
      acceptsArgs: true,
      requireAuth: false, // Anybody may pause memory in their own chat.
      handler: command,
    });
    for (const [name, tool] of Object.entries(TOOLS)) {
      const { description, properties, required } = tool;
      const build = (ctx) => ({
        name,
        description,
        parameters: { type: "object", properties, required },
        execute: async (callId, params) => ({ content: [{ type: "text", text: await useTool(tool, ctx, params) }] }),
      });
      api.registerTool(build, { name });
    }
  },
};
