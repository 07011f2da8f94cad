"""Text that was pasted into a form, or uploaded with it."""

from memoryconsole.access.roles import Request
from policies.list_files import Unreadable, decode


def given_text(request: Request) -> str:
    """The form's `file` or its `text`. Raises Unreadable."""
    pasted, file = request.POST.get("text", ""), request.FILES.get("file")
    if file is None:
        return pasted
    if pasted.strip():
        raise Unreadable("There is both a file and pasted text. Give one at a time.")
    data = file.read()
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise Unreadable("This is a workbook or an archive. Save it as “CSV UTF-8” or as text, and try again.")
    return decode(data)
