"""What the tests of the audit pages share."""

import re

from asgiref.sync import async_to_sync

FACT = "I have a severe peanut allergy"
QUESTION = "What did I tell you about my peanut allergy?"
ANA = "/people/person/?agent=main&person=telegram:ana"


def listed(response, kind="turns"):
    assert response.status_code == 200
    return [int(pk) for pk in re.findall(rf'data-href="/{kind}/(\d+)/"', response.text)]


def download(response):
    async def read():
        return b"".join([chunk async for chunk in response.streaming_content]).decode("utf-8-sig")

    return async_to_sync(read)()
