from argparse import Namespace

from pydantic import TypeAdapter, ValidationError

from memoryconsole.commands import Refusal
from memoryconsole.models import Activity, ApiKey
from policies.chats import AgentName


def run(arguments: Namespace) -> None:
    try:
        agent = arguments.agent and TypeAdapter(AgentName).validate_python(arguments.agent)
    except ValidationError:
        raise Refusal("--agent takes up to 64 letters, digits, dots, dashes and underscores") from None
    if arguments.role == ApiKey.Role.PROXY and not agent:
        raise Refusal("a proxy key needs --agent, because its calls name none")
    key, token = ApiKey.issue(arguments.name[:200], arguments.role, agent)
    Activity.log("command line", "Created a key", agent=agent, detail=str(key))
    print(token)
