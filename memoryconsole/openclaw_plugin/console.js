// Calls to the console, and the queue of those that it has yet to take.
import { setTimeout as sleep } from "node:timers/promises";
import { samePlace, sameSender } from "./chats.js";
import { discard, restore, save } from "./spool.js";
import { state, warn } from "./state.js";

const PATIENCE_MS = 2500;
const STOPPING_MS = 4000; // OpenClaw gives a plugin five seconds to stop.
const IN_MEMORY_MS = 500; // What the console takes sooner than this never touches the disk.
const QUEUE_CHARS = 20_000_000;
const PAUSE = /^\S+\s+(off|disabled?|never)\b/i;

const isCommand = (item) => item.path === "turns";

export async function post(path, body, signal = AbortSignal.timeout(10_000)) {
  const response = await fetch(`${state.url}/api/v1/${path}`, {
    method: "POST",
    headers: { authorization: `Bearer ${state.key}`, "content-type": "application/json" },
    body: JSON.stringify(body, (_, value) => (typeof value === "string" ? value.toWellFormed() : value)),
    signal,
  });
  if (response.ok) return response.json();
  const { detail = response.statusText } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(`${response.status} ${detail}`), { status: response.status });
}

/** The console's answer to a turn, or nothing. It never overtakes what its session still has in the queue. */
export async function ask(body) {
  restore();
  const behind = () => state.queue.some((item) => item.body.chat.session_key === body.chat.session_key);
  const call = new AbortController();
  const giveUp = () => call.abort(new Error("no answer in time"));
  const deadline = setTimeout(giveUp, state.timeoutMs);
  // Deep recall may take long, but a console that does not even answer a health check is not worth the wait.
  const healthy = () => fetch(`${state.url}/healthz`, { signal: AbortSignal.timeout(PATIENCE_MS) }).then((r) => r.text());
  const check = setTimeout(() => healthy().catch(giveUp), PATIENCE_MS);
  try {
    if (behind()) await Promise.race([drain(), sleep(Math.min(PATIENCE_MS, state.timeoutMs), null, { ref: false })]);
    if (!behind()) return await post("turns", body, call.signal);
  } catch (error) {
    warn("this turn goes on without memory", error);
  } finally {
    clearTimeout(deadline);
    clearTimeout(check);
  }
}

/** Queues a call, and says whether there was room. */
export function enqueue(path, body) {
  restore();
  const { queue } = state;
  const item = { path, body, failures: 0 };
  const { chat } = body;
  const last = queue.findLast((each) => isCommand(each) && each.body.chat.session_key === chat.session_key && samePlace(each.body.chat, chat));
  // What is said under a pause that is still queued need not lie on disk, only to be refused.
  if (!isCommand(item) && last && sameSender(last.body.chat, chat) && PAUSE.test(last.body.text)) return true;
  queue.push(item);
  let chars = queue.reduce((sum, each) => sum + each.body.text.length, 0);
  while (queue.length > state.queueSize || chars > QUEUE_CHARS) {
    // A queued command is never dropped: without a pause, the messages behind it would be stored.
    const oldest = queue.find((each) => !isCommand(each)) ?? queue.find((each) => each === item);
    if (!oldest) break;
    chars -= oldest.body.text.length;
    remove(oldest);
    warn("the queue is full, so its oldest capture was dropped");
  }
  if (state.down || isCommand(item)) save();
  else setTimeout(() => queue.includes(item) && save(), IN_MEMORY_MS).unref();
  drain();
  return queue.includes(item);
}

function remove(item) {
  if (state.queue.includes(item)) state.queue.splice(state.queue.indexOf(item), 1);
  discard(item);
}

/** Delivers the queue one item at a time, so that a reply follows its message. */
function drain() {
  return (state.draining ??= deliver().finally(() => {
    state.draining = null;
    clearTimeout(state.retry);
    if (state.queue.length) state.retry = setTimeout(drain, state.down ? 2000 : 0).unref();
  }));
}

async function deliver() {
  for (let item; (item = state.queue[0]); ) {
    try {
      await post(item.path, item.body);
    } catch (error) {
      const hopeless = [400, 403, 413, 422].includes(error.status) || (error.status === 500 && !isCommand(item) && ++item.failures > 10);
      if (hopeless) warn("the console refused a capture", error);
      else {
        if (!state.down) warn("captures are held until the console answers", error);
        state.down = true;
        return save();
      }
    }
    state.down = false;
    remove(item);
  }
}

export function gatewayStart() {
  restore();
  drain();
}

export async function gatewayStop() {
  await Promise.race([drain(), sleep(IN_MEMORY_MS, null, { ref: false })]);
  save();
  await Promise.race([drain(), sleep(Math.min(STOPPING_MS - IN_MEMORY_MS, state.timeoutMs), null, { ref: false })]);
  if (state.queue.length) warn(`captures and pauses that wait for the next start: ${state.queue.length}`);
}
