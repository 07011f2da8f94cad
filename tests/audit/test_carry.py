"""A rolled-back transaction stands in for the restore of a backup that was made before it."""

from contextlib import contextmanager

from django.db import transaction

from policies.chats import Address
from recall import erasure
from recall.erasure import carry, own
from recall.models import Erasure, Observation
from recall.store.caller import identify
from tests.audit.traces import in_tables
from tests.console import chat, group


@contextmanager
def restored_afterwards():
    with transaction.atomic():
        yield
        carried = carry.read()
        transaction.set_rollback(True)
    carry.apply(carried)
    assert carry.apply(carried) == 0


def test_people_chats_and_memories_stay_erased(api, erase):
    api.policy(allowed_chat_types=["direct", "group"])
    api.turn("privateword", chat("zelda77", sender_name="Zeldaname"))
    api.turn("A heartbeat", group(person="zelda77", origin="heartbeat"))
    api.tell("salesword", group("salesroom"))
    single = api.tell("singleword", message_id="m")
    api.reply("You said singleword", "m")
    api.tell("This stays")
    with restored_afterwards():
        erase(person="telegram:zelda77"), erase(chat_id="telegram:salesroom"), erase(memory_id=single)
    assert in_tables("privateword", "zelda", "salesword", "salesroom", "singleword") == set()
    assert Observation.objects.get().content == "This stays"
    assert Erasure.objects.filter(state="done").count() == 3
    assert api.tell("singleword", message_id="m") is None


def test_another_installations_memory_with_the_same_id_stays(api, erase):
    with transaction.atomic():
        erased = api.tell("Ours")
        erase(memory_id=erased), erase(person="telegram:ana")
        carried = carry.read()
        transaction.set_rollback(True)
    api.tell("Theirs, and written since")
    assert carry.apply(carried) == 2
    assert Observation.objects.exists()


def test_a_waiting_forget_request_goes_on_hiding(api):
    secret = api.tell("a secret")
    with restored_afterwards():
        own.withhold(identify(Address(**chat())), [secret])
    assert api.get(secret) is None
    erasure.decline(Erasure.objects.get(), by="olga")
    assert api.get(secret)
