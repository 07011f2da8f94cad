"""The rules of scope, in words."""

from enum import Enum

_SHARE = "If everybody may know it, make it a shared note."


class Rule(Enum):
    """Why a memory is in a scope or out of it, and what would let it in."""

    SHARED = "It is a shared note, which every chat of the agent may recall.", ""
    SESSION = "It comes from this very session.", ""
    POOL = "It comes from the same person or group.", ""
    ONE_OWNER = "It comes from a private chat, and the agent has one owner.", ""
    NO_MEMORY = "This chat may recall nothing.", ""
    OTHER_AGENT = "It belongs to another agent, and agents share nothing.", ""
    OTHER_REALM = "The playground and real chats share nothing.", ""
    PRIVATE_IN_GROUP = "It comes from a private chat, and a group recalls only what was said in that group.", _SHARE
    OTHER_GROUP = "It comes from another group, and a group recalls only what was said in that group.", _SHARE
    GROUP_IN_PRIVATE = "It was said in a group, and a private chat never recalls a group.", _SHARE
    ACROSS_OFF = (
        "It comes from another session, and remembering across private chats was off.",
        "Switch on “Remember across private chats” in the policy.",
    )
    NO_PERSON_HERE = "This session names no person, so it stands alone.", "Have the gateway send a sender id."
    NO_PERSON_THERE = "That session names no person, so it stands alone.", "Have the gateway send a sender id."
    API_KEY = "An API key is a person of its own, who shares nothing with others.", "An admin can tie it to a person."
    OTHER_PERSON = "It comes from another person’s private chat.", "If the two are one person, link them."
    DENIED = "It comes from a chat that was denied, and a denied chat is no source.", "Take that chat off the list."
    MUTED = "It is muted, so it is kept but never recalled.", "Unmute it."
    LATER = "It was stored afterwards.", ""
    IN_HISTORY = "It was among the latest messages, which the model still had.", ""

    def __init__(self, why: str, remedy: str) -> None:
        self.why, self.remedy = why, remedy

    @property
    def admits(self) -> bool:
        return self in (Rule.SHARED, Rule.SESSION, Rule.POOL, Rule.ONE_OWNER)
