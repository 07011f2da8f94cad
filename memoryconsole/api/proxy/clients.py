"""Tells a person's words from what chat interfaces and agent frameworks write in the user's name."""

import re

# Open WebUI's tasks are known by their frame, since their wording changes between releases.
_FRAMED_TASK = re.compile(r"^</chat_history>|^### Messages Being Compacted:", re.MULTILINE)
_TASK = re.compile(
    "|".join(
        [
            # Open WebUI.
            r"Your task is to reflect the speaker's likely facial expression",
            r"You have been provided with a set of responses from various models",
            r"Review the completed conversation turn and decide whether long-term memory",
            # LibreChat.
            r"Analyze this conversation and provide:\s+1\. ",
            r"Provide a concise, 5-word-or-less title for the conversation",
            # The usual request for a title, with the conversation after it.
            r"(?:Please )?(?:Generate|Write|Create) a (?:[\w,-]+ ){0,4}title for (?:this|the|the following) "
            r"(?:conversation|chat)\b[^\n]{0,300}\n",
        ]
    )
)
_TASK_SYSTEM = re.compile(r"Available Tools: .*\n\nYour task is to choose and return the correct tool")
# Open WebUI's and Pydantic AI's.
_STEP_START = re.compile(r"Here are the images from the tool results above\.|This is file [\w.-]+:")
_STEP_END = re.compile(r"(?:\n\nFix the errors and try again\.|</pyai:\w+>)\Z")

_DOCUMENTS = "### Task:\nRespond to the user query using the provided context"
_FILES = re.compile(r"\A<attached_files>\n.*?\n</attached_files>\n", re.DOTALL)
_INTERPRETER = "\n#### Code Interpreter\n\nYou have access to a Python code interpreter"


def is_task(text: str, system: str) -> bool:
    """Whether a chat interface asks for itself: for a title, tags, suggestions, search queries or a summary."""
    framed = text.startswith("### Task:") and _FRAMED_TASK.search(text)
    return bool(framed or _TASK.match(text) or _TASK_SYSTEM.match(system))


def is_loop_step(text: str) -> bool:
    """Whether a framework wrote this in the middle of a turn, to pass on a tool's file or to refuse an answer."""
    return bool(_STEP_START.match(text) or _STEP_END.search(text[-80:]))


def own_words(text: str) -> str:
    """A message without the documents and instructions that Open WebUI puts around it."""
    if text.startswith(_DOCUMENTS):
        text = text.rpartition("</context>")[2].rpartition("</user_query>")[2].lstrip()
    return _FILES.sub("", text).partition(_INTERPRETER)[0].strip()
