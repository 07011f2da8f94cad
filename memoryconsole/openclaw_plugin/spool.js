// The queue's copy on disk: one file for each item, readable only by its owner, and deleted once it is delivered.
import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { state, warn } from "./state.js";

const folder = () => join(state.stateDir(), "memory-console-queue");

/** Writes the items that are not on disk yet. Their names sort in the order of the queue. */
export function save() {
  try {
    for (const item of state.queue.filter(({ file }) => !file)) {
      mkdirSync(folder(), { recursive: true, mode: 0o700 });
      chmodSync(folder(), 0o700);
      state.stamp = Math.max(Date.now(), (state.stamp ?? 0) + 1);
      const file = join(folder(), `${state.stamp}-${process.pid}.json`);
      writeFileSync(file, JSON.stringify({ path: item.path, body: item.body }), { mode: 0o600, flush: true });
      item.file = file;
    }
  } catch (error) {
    warn("the queue cannot be written to disk, and is lost if the gateway ends", error);
  }
}

export function discard({ file }) {
  try {
    if (file) rmSync(file, { force: true });
  } catch (error) {
    warn(`${file} cannot be deleted`, error);
  }
}

/** Once in a process, queues what an earlier one left. */
export function restore() {
  if (state.restored) return;
  state.restored = true;
  try {
    for (const name of readdirSync(folder()).filter((each) => /^\d+-\d+\.json$/.test(each)).sort()) {
      state.stamp = parseInt(name);
      load(join(folder(), name));
    }
  } catch (error) {
    if (error.code !== "ENOENT") warn("the queue on disk cannot be read", error);
  }
}

function load(file) {
  const written = readFileSync(file, "utf8");
  try {
    state.queue.push({ ...JSON.parse(written), file, failures: 0 });
  } catch {
    warn("a capture was dropped, because the gateway ended while writing it"); // The error would quote its text.
    discard({ file });
  }
}
