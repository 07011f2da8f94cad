"""Which of a person's messages a request to forget means."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from recall.search import embedding, fitted, requests, wants
from recall.search.classifier import SENTENCES, bridged, bucket, chance, softmax, unit
from recall.search.requests import Asking
from recall.text import repeats, sentences

# Keeping a secret in view is worse than hiding a harmless message, which an operator can bring back.
POSSIBLE, LIKELY = 0.08, 0.3  # From these chances on, the likeliest message goes, and so does any other.
SURE = 0.6  # For a limit of health or diet that is not named, since losing one by mistake does harm too.
_SENTENCES = 6  # So many of a message are compared.


@dataclass(eq=False)
class Text:
    terms: frozenset[str]
    secret: float  # The log of the odds that people would want it forgotten.
    chat: float
    is_limit: bool
    vectors: np.ndarray | None  # Centred: its own, and then those of its sentences.


def read(text: str) -> Text:
    parts = list(dict.fromkeys([text, *(text[a:b] for a, b in sentences.spans(text[:1000])[:_SENTENCES])]))
    secret = float(requests.read(parts)["secret"].max().clip(0.01, 0.99))
    vectors = unit(embedding.embed(parts) - fitted.meaning()["centre"]) if _by_meaning(text) else None
    is_limit = bool(requests.read(parts, SENTENCES)["constraint"].max() > 0.8)
    return Text(repeats.terms(text), np.log(secret / (1 - secret)), wants.read(text).chat, is_limit, vectors)


class Wish:
    def __init__(self, asking: Asking) -> None:
        kinds = requests.read([asking.text, asking.clause])
        self.kinds = np.array([kinds[name] for name in requests.ASKS]).T
        self.kinds /= self.kinds.sum(axis=1, keepdims=True)
        others = [each for each in requests.clauses(requests.own_sentences(asking.text)) if each != asking.clause]
        self.rest = read(asking.text.replace(asking.clause, "") if others else asking.text) if others else None
        only_asks = fitted.wording()["only asks"]
        self.terms, self.named = (
            frozenset(term for term in repeats.terms(text) if not only_asks[bucket(term)]) for text in asking
        )
        self.vectors = None
        if _by_meaning(asking.text):
            model, readings = fitted.meaning(), np.array(list(map(embedding.read, asking)))
            self.vectors = unit(
                np.vstack([bridged(readings, model), readings[:, : len(model["centre"])] - model["centre"]])
            )

    @property
    def holds_secret(self) -> bool:
        """As in "Don't keep this, but I am leaving"."""
        return bool(self.kinds[0, 2] > 0.5)

    def nearest(self, texts: Iterable[str]) -> list[str]:
        """The closest first. It stands in for a search."""

        def closeness(text: Text) -> float:
            alike = 0 if self.vectors is None or text.vectors is None else (text.vectors @ self.vectors[:2].T).max()
            return alike + 0.1 * len(self.terms & text.terms)

        return sorted(texts, key=lambda text: -closeness(read(text)))

    def weights(self, name: str) -> np.ndarray:
        return fitted.wording()[f"keywords {name}"] if self.vectors is None else fitted.meaning()[name]


def meant(wish: Wish, texts: Sequence[Text], back: Sequence[int]) -> list[int]:
    """The places of the texts that it means, the likeliest first."""
    logits = evidence(wish, texts, back) @ wish.weights("meant")
    chances = softmax(logits - 10 * np.array([*_only_the_reason(wish, texts), False]))[:-1]
    order = np.argsort(-chances).tolist()
    return [at for at in order if chances[at] >= _enough(wish, texts[at], POSSIBLE if at == order[0] else LIKELY)]


def _enough(wish: Wish, text: Text, usual: float) -> float:
    return SURE if text.is_limit and not wish.named & text.terms else usual


def _only_the_reason(wish: Wish, texts: Sequence[Text]) -> list[bool]:
    """In "My wife borrows this tablet, so forget the loan", a more private message on a loan rules out the tablet."""
    named = max((each.secret for each in texts if wish.named & each.terms), default=-np.inf)
    return [each.secret < named and bool(wish.terms & each.terms) and not wish.named & each.terms for each in texts]


def evidence(wish: Wish, texts: Sequence[Text], back: Sequence[int]) -> np.ndarray:
    """A row for each text, and a last one for none of them. `back` counts from the request, or is 0 if far."""
    rest, kinds, rows = wish.rest, [*wish.kinds.mean(axis=0), min(len(wish.named), 2) / 2], []
    holders = {term: sum(term in each.terms for each in texts) for term in wish.terms}
    for text, steps in zip(texts, back, strict=True):
        rare = sum(1 / holders[term] for term in wish.terms & text.terms)
        match = [*_match(wish, text), np.log1p(rare)]
        place = [steps == 1, 1 / steps if steps else 0, steps > 0]
        rows.append([*np.outer([*place, *match], kinds).ravel(), text.secret, text.chat, np.log1p(len(text.terms))])
    own = [*wish.kinds.ravel(), bool(rest), rest.secret if rest else 0, np.log1p(len(wish.terms)), np.log1p(len(texts))]
    table = np.zeros((len(rows) + 1, 10 * len(kinds) + 3 + len(own)), np.float32)
    if rows:
        table[:-1, : -len(own)] = rows
    table[-1, -len(own) :] = own
    return table


def goes_too(wish: Wish, first: Text, text: Text, apart: int) -> bool:
    *weights, bias = wish.weights("meant too")
    logit = further_evidence(wish, first, text, apart) @ weights + bias
    return bool(chance(logit) >= _enough(wish, text, LIKELY))


def further_evidence(wish: Wish, first: Text, text: Text, apart: int) -> np.ndarray:
    """What speaks for `text` telling more of `first`. It came `apart` messages later in that session, or else 0."""
    alike = (
        0 if wish.vectors is None or first.vectors is None or text.vectors is None else text.vectors @ first.vectors.T
    )
    place = [apart == -1, apart == 1, abs(apart) == 2]
    shared = np.log1p(len(first.terms & text.terms))
    return np.array([*place, np.max(alike) * 3, shared, *_match(wish, text), text.secret, first.secret, text.chat])


def _match(wish: Wish, text: Text) -> list[float]:
    cosines = (
        np.zeros(4) if wish.vectors is None or text.vectors is None else (text.vectors @ wish.vectors.T).max(axis=0)
    )
    return [*cosines * 3, *(len(terms & text.terms) / (len(terms) + 0.5) for terms in (wish.terms, wish.named))]


def _by_meaning(text: str) -> bool:
    return bool(fitted.meaning()) and embedding.understands(text)
