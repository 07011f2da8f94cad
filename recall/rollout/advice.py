"""The smallest change of policy after which a chat recalls what was said in it."""

from policies.chats import ResolvedChat
from policies.edits import Edit
from policies.explain import admitting
from policies.policy import Policy
from recall.rollout.standing import Standing


def remedy(policy: Policy, chat: ResolvedChat, *, agent: str) -> Edit | None:
    """Empty if the policy is not in the way, and None if no policy can do it."""
    if not (chat.interactive and chat.type):
        return None
    edit = admitting(policy, chat, agent=agent)

    def then(**values: object) -> Standing:
        return Standing.of(edit.applied(policy).changed(**values), chat, agent=agent)

    # Never "all_private": no advice shows one person's words to another.
    if chat.private and policy.remember_across == "off":
        now, across = then(), then(remember_across="same_person")
        if not now.targeted or (now.alone and not across.alone):
            edit.values["remember_across"] = "same_person"
    if not then().searched:
        edit.values["pointers"] = True
    if not policy.capture:
        edit.values["capture"] = True
    return edit
