"""Seeing which chats have memory, and changing that safely."""

from django.urls import include, path

from memoryconsole.pages.rollout import (
    agents,
    chat,
    chats,
    drafts,
    explain,
    lists,
    openclaw,
    overview,
    people,
    policy,
    replay,
    selection,
    versions,
)

_of_agent = [
    path("", policy.policy, name="agent"),
    path("ownership/", policy.ownership, name="ownership"),
    path("lists/<str:kind>/", lists.entries, name="chat_list"),
    path("lists/<str:kind>/download/", lists.download, name="download_list"),
    path("draft/", drafts.draft, name="draft"),
    path("draft/chats.csv", drafts.download, name="download_preview"),
    path("draft/discard/", drafts.discard, name="discard_draft"),
    path("draft/replay/", replay.step, name="replay"),
    path("versions/", versions.versions, name="agent_versions"),
    path("versions/<int:number>/", versions.version, name="agent_version"),
    path("versions/<int:number>/restore/", versions.restore, name="restore_version"),
    path("people/", people.links, name="link_people"),
    path("openclaw/", openclaw.export, name="export_openclaw"),
]

# No agent's name starts with an underscore.
urlpatterns = [
    path("overview/", overview.overview, name="overview"),
    path("agents/", agents.agents, name="agents"),
    path("agents/_new/", agents.add, name="add_agent"),
    path("agents/_switch/", agents.switch, name="global_switch"),
    path("agents/_openclaw/", openclaw.upload, name="import_openclaw"),
    path("agents/<str:name>/", include(_of_agent)),
    path("chats/", chats.chats, name="chats"),
    path("chats/change/", selection.change, name="change_chats"),
    path("chats/<int:pk>/", chat.chat, name="chat"),
    path("explain/", explain.explain, name="explain"),
]
