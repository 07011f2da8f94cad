"""The plugin under plain Node, with hook calls shaped as OpenClaw makes them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from tests.console import wait_for

NODE = shutil.which("node", path=os.environ.get("OPENCLAW_TEST_PATH"))


def run(person, key="agent:main:main", **fields):
    """The context of a new run, in a direct chat on Telegram unless `fields` say otherwise."""
    context = {"runId": os.urandom(8).hex(), "agentId": "main", "sessionKey": key, "trigger": "user"}
    return context | {"messageProvider": "telegram", "channelId": person, "senderId": person} | fields


class Host:
    def __init__(self, state_folder, **config):
        script = Path(__file__).with_name("host.mjs")
        command = [NODE, script, state_folder]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.config, self.openclaw_settings = config, {"session": {"groupScope": "main"}}
        self.register()

    def __enter__(self):
        return self

    def __exit__(self, *problem):
        self.process.communicate()

    def call(self, *line):
        print(json.dumps(line), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def register(self, **changes):
        """Load the plugin afresh, as OpenClaw does when its settings change."""
        self.call("register", self.config | changes, self.openclaw_settings)

    def receive(self, text, context, sender_address=None):
        message_id, provider = os.urandom(4).hex(), context["messageProvider"]
        conversation = f"{provider}:{context['channelId']}"
        event = {"from": sender_address or conversation, "content": text, "messageId": message_id}
        inbound = {"channelId": provider, "conversationId": conversation}
        inbound |= {name: context[name] for name in ("sessionKey", "senderId")}
        self.call("hook", "message_received", event, inbound)
        return message_id

    def prompt(self, text, context, history=()):
        answer = self.call("hook", "before_prompt_build", {"prompt": text, "messages": history}, context)
        return answer["prependContext"] if answer else ""

    def finish(self, context, *texts, messages=(), stop="stop"):
        self.call("hook", "agent_end", {"messages": messages, "success": True}, context)
        self.call("hook", "llm_output", {"assistantTexts": texts, "lastAssistant": {"stopReason": stop}}, context)

    def turn(self, text, context, reply="Noted."):
        injected = self.prompt(text, context)
        self.finish(context, reply)
        return injected

    def tool(self, name, key, params, **context):
        return self.call("tool", f"memory_console_{name}", {"sessionKey": key, **context}, params)

    def command(self, word, context, **fields):
        said = {"args": word, "channel": context["messageProvider"], "from": f"telegram:{context['channelId']}"}
        return self.call("command", context | said | fields)

    def settle(self):
        wait_for(lambda: not self.call("queued"))
