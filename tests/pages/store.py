"""A store with something on every page, under the most awkward names, and the addresses of those pages."""

from urllib.parse import urlencode

from tests.console import chat, group

MARKUP = "<img src=x onerror=alert(1)>"
NAMES = [
    MARKUP,
    "Wolfeschlegelsteinhausenbergerdorff" * 4,
    "欧阳明月（上海产品与设计部）",
    "عبد الرحمن بن محمد الفارسي",
]
WORDS = "我对花生过敏，请不要推荐含花生的菜。 أعاني من حساسية الفول السوداني، فلا تقترح أطباقًا تحتويه. " + "long" * 60
AGENT = "an-agent-with-a-very-long-name-that-nobody-would-choose-to-type"


def fill(api, post, names=NAMES):
    """Adds rows to every list for each name, and gives the pages. `post(path, **form)` gives where it redirects."""
    pages = None
    for name in names:
        agent, person = f"{AGENT[:50]}-{api.tell(name, chat(name))}", f"telegram:{name}"
        own = chat(name, session_key=f"agent:main:telegram:direct:{name}", sender_name=name)
        shared = group(name, name, sender_name=name)
        api.policy(agent)
        api.policy(allowed_chat_types=["direct", "group"], max_memories=3 + len(name) % 5)
        for where in (shared, own):
            memory = api.tell(f"{name} We rejected Coolify because its backups kept failing. {WORDS}", where)
            api.save(f"{name} Coolify", where, title=name, project=name[:100], topic_key=name[:100])
            note = api.save(WORDS, where, title=name, project=name[:100], topic_key=name[:100])
            api.tell(f"{MARKUP} We rejected Coolify for its backups too", group("ops", name))
            for asking in (group("ops", "ana"), where):
                turn = api.turn(f"Why did we reject Coolify? {name}", asking, turn_id=name[:100], history_length=0)
                api.reply(f"{name} {WORDS}", name[:100], asking)
        post(f"/turns/{turn['id']}/review/", verdict="helpful", comment=f"{name} {WORDS}")
        post("/keys/", name=name, role="gateway", agent=agent)
        post("/users/", username="".join(filter(str.isalnum, name)), role=2)
        post("/agents/main/people/", person=person, other=f"slack:{name}")
        post("/agents/main/lists/denied/", text=f"no-{''.join(name.split())}", label=name)
        # A count reads each reply that had its subject in view. Later names add none for these chats, unlike for "ops".
        erasure = post("/erasures/new/", agent="main", kind="chat", name=person, reference=name[:64])
        pages = pages or [
            *(f"/{each}/" for each in LISTS.split()),
            *(f"/agents/main/{each}" for each in OF_AGENT.split()),
            *(f"/connect/?client={client}" for client in ("engram", "mcp")),
            f"/agents/{agent}/",
            "/agents/main/",
            "/overview/?agent=main",
            "/reviews/?verdict=helpful",
            f"/turns/{turn['id']}/?why=Coolify",
            f"/memories/{memory}/",
            f"/memories/{memory}/session/",
            f"/memories/{memory}/trust/",
            f"/memories/{note}/",
            f"/memories/{note}/edit/",
            erasure,
            f"/erasures/new/?memory={memory}",
            "/people/person/?" + urlencode({"agent": "main", "person": person}),
            "/find/?q=Coolify",
            "/find/?" + urlencode({"q": name}),
            "/explain/?" + urlencode({"q": name}),
        ]
    return pages


LISTS = """
    playground agents agents/_openclaw chats turns sessions memories memories/new people reviews erasures erasures/new
    connect import model keys users activity account
"""
OF_AGENT = "lists/allowed/ lists/denied/ draft/ versions/ versions/2/ people/ openclaw/"
