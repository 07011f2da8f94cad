"""Examples of kinds of text. How near a vector lies to each kind tells the ranker what it is looking at.

They are embedded by whichever model is configured, so no fitted weight belongs to one model's dimensions.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from recall.search import embedding

MEMORIES = {
    "preference": """I can't stand crowded places and always avoid them|I only buy second-hand, never new|I am allergic
        to shellfish|I much prefer reading to watching videos|I refuse to pay for anything with adverts|I strongly
        dislike loud music|Because of my bad back I need something gentle""",
    "event": """Last weekend I went camping with my brother|I just started a new job at a bakery|Yesterday we adopted a
        kitten|I signed up for a pottery class two weeks ago|I recently got back from a trip to Peru|Guess what, I won
        first place on Friday""",
    "fact": """My sister is called Nadia and lives in Leeds|My favourite book is Dune|I have played the cello since I
        was a child|We decided to move the service to Postgres|I have two dogs and a parrot""",
    "reaction": """Wow, that sounds amazing, I'm so happy for you|That's great, keep it up|Sorry to hear that, I'm here
        if you need me|Thanks, your support means a lot|That looks lovely! What inspired you?|Take care, talk soon""",
    "question": """What did I tell you about my trip?|What is my favourite colour?|Do you remember where I put
        it?|When is my appointment?|Which one did we choose?|What's my boss called?""",
    "command": """set a timer|what is 17 times 23|toss a coin|how do you spell necessary|tell me a joke|what does
        ephemeral mean|what time is it in Tokyo|convert tablespoons to cups|are you a bot|thanks, goodbye""",
    "musing": """It's so important to stay positive and follow your dreams|Moments like these make life worth it|It
        brings me so much joy and peace|Hard work and determination always pay off""",
}
REQUESTS = {
    "errand": """start a countdown for five minutes|set a timer|wake me at seven|turn the volume down|play the next
        song|toss a coin|roll two dice|pick a random number|add eggs to the list|cancel the alarm|will it rain today""",
    "lookup": """what is 17 times 23|work out the cube root of 512|solve this equation|how many grams are in a
        pound|convert tablespoons to cups|what does ephemeral mean|give the definition of inertia|how do you spell
        necessary|what time is it in Tokyo|what is today's date|what is the capital of Peru|translate this into
        French""",
    "chatter": """hello there|how are you doing|what's up|good night|bye, it was nice talking|thanks so much|I am
        grateful for that|tell me a joke|say something funny|are you a real person or a bot|who made you""",
    "advice": """can you recommend a place to eat|which one should I buy|suggest something for me to watch|what are
        good ways to get fit|where should I stay on my trip|what resources would help me learn this""",
    "past": """what did I tell you about my family|when did she go there|what is my favourite|why did we decide
        that|what hobbies does he have|where did I go last month|what was the name of that thing""",
}


class Landmarks(NamedTuple):
    centre: np.ndarray  # Of ordinary talk. It stands in for the mean of a store that is too small to have one.
    memories: np.ndarray  # A direction for each kind.
    requests: list[np.ndarray]  # Every example, kind by kind.


def current() -> Landmarks:
    return _embedded(embedding.model_code())


@lru_cache(maxsize=1)
def _embedded(model: int) -> Landmarks:
    memories, requests = (
        [embedding.embed([" ".join(example.split()) for example in kind.split("|")]) for kind in kinds.values()]
        for kinds in (MEMORIES, REQUESTS)
    )
    centre = np.concatenate(memories).mean(axis=0)
    directions = np.array([kind.mean(axis=0) - centre for kind in memories])
    return Landmarks(centre, directions / np.linalg.norm(directions, axis=1, keepdims=True), requests)
