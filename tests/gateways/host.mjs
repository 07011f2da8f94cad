// Stands in for OpenClaw: loads the plugin, and calls it as each JSON line on standard input says.
import { createInterface } from "node:readline";

let hooks, tools, command;
let loads = 0;
const warnings = [];
const actions = {
  async register(pluginConfig, config) {
    const { default: plugin } = await import(`../../memoryconsole/openclaw_plugin/index.js?copy=${loads++}`);
    hooks = {};
    tools = {};
    plugin.register({
      pluginConfig,
      config,
      runtime: { state: { resolveStateDir: () => process.argv[2] } },
      logger: { warn: (line) => warnings.push(line) },
      on: (name, handler) => (hooks[name] = handler),
      registerTool: (build, { name }) => (tools[name] = build),
      registerCommand: ({ handler }) => (command = handler),
    });
  },
  hook: (name, event, ctx) => hooks[name](event, ctx),
  tool: async (name, ctx, params) => (await tools[name](ctx).execute("call", params)).content[0].text,
  command: async (ctx) => (await command(ctx)).text,
  warnings: () => warnings,
  queued: () => globalThis[Symbol.for("memory-console")].queue.length,
  attempted: () => globalThis[Symbol.for("memory-console")].draining,
  async timed(name, event, ctx) {
    const started = performance.now();
    await hooks[name](event, ctx);
    return performance.now() - started;
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...values] = JSON.parse(line);
  console.log(JSON.stringify((await actions[name](...values)) ?? null));
}
process.exit();
