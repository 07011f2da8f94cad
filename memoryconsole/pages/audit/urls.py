from django.urls import path

from memoryconsole.pages.audit import erasures, export, find, lines, memories, people, reviews, sessions, turns

urlpatterns = [
    path("find/", find.find, name="find"),
    path("turns/", turns.turns, name="turns"),
    path("turns/export.csv", export.export_turns, {"kind": "csv"}, name="turns_csv"),
    path("turns/export.jsonl", export.export_turns, {"kind": "jsonl"}, name="turns_jsonl"),
    path("turns/<int:pk>/", turns.turn, name="turn"),
    path("turns/<int:pk>/review/", reviews.review, name="review"),
    path("reviews/", reviews.reviews, name="reviews"),
    path("sessions/", sessions.sessions, name="sessions"),
    path("sessions/<int:pk>/", sessions.session, name="session"),
    path("memories/", memories.memories, name="memories"),
    path("memories/new/", memories.new_note, name="new_note"),
    path("memories/<int:pk>/", memories.memory, name="memory"),
    path("memories/<int:pk>/session/", sessions.in_session, name="in_session"),
    path("memories/<int:pk>/edit/", memories.edit_memory, name="edit_memory"),
    path("memories/<int:pk>/trust/", memories.trust_memory, name="trust_memory"),
    path("memories/<int:pk>/label/", lines.label_line, name="label_line"),
    *(
        path(f"memories/<int:pk>/{change}/", memories.steer_memory, {"change": change}, name=f"{change}_memory")
        for change in ("mute", "unmute", "share", "unshare")
    ),
    path("people/", people.people, name="people"),
    path("people/person/", people.person, name="person"),
    path("people/person/lines/", lines.add_line, name="add_line"),
    path("erasures/", erasures.erasures, name="erasures"),
    path("erasures/new/", erasures.erasure_new, name="erasure_new"),
    path("erasures/<int:pk>/", erasures.erasure, name="erasure"),
    path("erasures/<int:pk>/confirm/", erasures.decide_erasure, {"decision": "confirm"}, name="confirm_erasure"),
    path("erasures/<int:pk>/decline/", erasures.decide_erasure, {"decision": "decline"}, name="decline_erasure"),
]
