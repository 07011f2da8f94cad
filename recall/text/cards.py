"""Finds payment card numbers, and leaves other long numbers alone."""

import re

_NUMBER = re.compile(
    r"\d(?<![\w+.#/=-]\d)(?:\d{12,18}|\d{3}([ -])\d{4}\1\d{4}\1\d{4}|\d{3}([ -])\d{6}\2\d{4,5})(?![\w-]|[.,]\d)"
)
# An expiry date and a security code that follow without their names.
_DETAILS = re.compile(
    r"(?i)(?:[ ,;|\n]{1,3}(?:exp\w*\.?:? )?\d\d ?/ ?\d\d(?:\d\d)?)?[ ,;|\n]{1,3}\d{3,4}(?![\w/-]| \w)"
)
_ISSUED = re.compile(r"(?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[068]\d{12}")
_NAMED = re.compile(
    r"(?i)(?P<card>\b(?:card|visa|mastercard|amex|credit|debit|cc|tarjeta|carte|cartão|карт\w{1,2})\b|karte|卡|カード)"
    r"|\b(?:order|tracking|parcel|invoice|ticket|booking|ref|reference|serial|imei|phone|account|id)\b"
)


def replace(text: str, marker: str) -> str:
    kept, start = [], 0
    for number in _NUMBER.finditer(text):
        if number.start() >= start and _is_card(number):
            kept += [text[start : number.start()], marker]
            start = (_DETAILS.match(text, number.end()) or number).end()
    return "".join(kept) + text[start:]


def _is_card(number: re.Match[str]) -> bool:
    """One number in ten passes Luhn's check by chance, so the nearest word that names it decides."""
    digits = re.sub(r"\D", "", number[0])
    if sum(sum(divmod(int(digit) << place % 2, 10)) for place, digit in enumerate(reversed(digits))) % 10:
        return False
    names = list(_NAMED.finditer(number.string, max(number.start() - 40, 0), number.start()))
    return bool(names[-1]["card"] if names else _ISSUED.fullmatch(digits))
