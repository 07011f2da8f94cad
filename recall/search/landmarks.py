"""Examples of kinds of text. How near a vector lies to each kind tells the ranker what it is looking at.

They are embedded by whichever model is configured, so no fitted weight belongs to one model's dimensions.
"""

import threading
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from recall.search import embedding
from recall.search.arrays import unit

MEMORIES = {
    "preference": """I can't stand crowded places and always avoid them|I only buy second-hand, never new|I am allergic
        to shellfish|I much prefer reading to watching videos|I refuse to pay for anything with adverts|I strongly
        dislike loud music|Because of my bad back I need something gentle""",
    "constraint": """I'm a strict vegetarian|no gluten for me|I don't smoke|not a fan of opera|cash only, always|I
        can't ski|I have a weak heart|I hate the cold""",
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
# A preference and a request that it bears on may lie far from each other, but near to the same topic.
TOPICS = {
    "food": """a recipe for a meal|restaurants and places to eat|dietary restrictions and food allergies|vegetarian or
        meat|snacks, baking and desserts|foods and flavours I dislike|I had a burrito for lunch""",
    "drink": """cocktails, wine and beer|drinking alcohol|coffee and tea|something to drink|a pint of lager or an
        espresso""",
    "health": """medicine and side effects|a chronic medical condition|symptoms and remedies|stress, sleep and mental
        health|the doctor diagnosed me""",
    "beauty": "skin care and cosmetics|hair products|perfume and soap",
    "fitness": """a workout plan|exercise and sport|an injury or joint pain|running, swimming and lifting weights|I play
        basketball and do squats""",
    "travel": """planning a holiday|hotels and places to stay|flights and airports|sightseeing in a city|climate,
        beaches and mountains|we spent a week in Morocco""",
    "transport": """buying or renting a car|driving|trains, buses and taxis|getting from one place to another|I own a
        Toyota""",
    "screen": "a movie to watch|television series and streaming|film genres|we saw Jaws at the cinema",
    "reading": "a book to read|novels and authors|fiction genres|I am reading Jane Eyre",
    "music": "songs and playlists|music genres and bands|playing an instrument|I listen to the Beatles",
    "games": "video games and consoles|board games and puzzles|a game to play|I play Minecraft and poker",
    "clothes": "an outfit to wear|shoes and jewellery|fabrics and clothing sizes|fashion brands|I bought a jacket",
    "devices": "phones, laptops and gadgets|apps and software|operating systems|online privacy|my Samsung phone",
    "code": """writing code|programming languages and libraries|servers and databases|tests and deployment|we build it
        with Python and Kubernetes""",
    "money": "saving and investing|budget and spending|banks, loans and taxes|it costs 500 dollars a month",
    "home": "furniture and decorating|cleaning the house|home repairs|living in an apartment",
    "garden": "growing plants|garden soil and pests|flowers and trees",
    "pets": "choosing a pet|dogs and cats|animal care|my labrador and my guinea pig",
    "study": "learning a subject|courses and textbooks|studying for exams|I have a degree in biology",
    "work": "jobs and careers|meetings and working hours|colleagues and the office",
    "outings": "things to do at the weekend|parties and nightlife|meeting people",
    "hobbies": "arts and crafts|a creative hobby|photography and painting",
    "family": "a gift for a relative|children and parenting|my partner and parents",
    "name": "my name is Sam|I'm Olivia|people call me Jo|what I am called",
    "place": "I live in Denver|we moved to Munich|I come from Kenya|my home town and address",
    "job": "I'm an electrician|I work for a law firm|what I do for a living|my employer and profession",
    "age": "I am 52 years old|I was born in 1975|my birthday and age",
    "schedule": "an appointment on Tuesday at three|a deadline next week|my daily routine",
    "codes": "a password or PIN|my reference number|phone number and email",
    "friends": "my best friend|neighbours and roommates|an argument with a mate",
    "teams": "the football team I support|who won the match|a fan of the Lakers",
}


class Landmarks(NamedTuple):
    centre: np.ndarray  # Of ordinary talk. It stands in for the mean of a store that is too small to have one.
    memories: np.ndarray  # A direction for each kind.
    requests: list[np.ndarray]  # Every example, kind by kind.
    topics: np.ndarray  # A direction for each.

    def same_topic(self, question: np.ndarray, others: np.ndarray) -> np.ndarray:
        """From 0 to about 1, for centred unit vectors."""
        asked, odds = np.exp(20 * (self.topics @ question)), np.exp(20 * (self.topics @ others.T))
        return np.log1p(100 / asked.sum() * (asked @ odds) / odds.sum(axis=0)) / 4


_embedding = threading.Lock()  # It takes half a second, so a second caller had better wait than begin again.


def current() -> Landmarks:
    with _embedding:
        return _embedded(embedding.model_code())


@lru_cache(maxsize=1)
def _embedded(model: int) -> Landmarks:
    memories, requests, topics = (
        [embedding.embed([embedding.plain(example) for example in kind.split("|")]) for kind in kinds.values()]
        for kinds in (MEMORIES, REQUESTS, TOPICS)
    )
    centre = np.concatenate(memories).mean(axis=0)
    kinds, subjects = (np.array([kind.mean(axis=0) for kind in each]) for each in (memories, topics))
    return Landmarks(centre, unit(kinds - centre), requests, unit(unit(subjects) - unit(subjects).mean(axis=0)))
