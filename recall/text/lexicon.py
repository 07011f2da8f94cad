"""Word lists, in folded form: lower case, without accents, and split at apostrophes."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Not indexed. Words that are also names, such as Will and Don, are left out.
STOP = _set("""
    a about above after again all also am an and any anything are aren as at be because been before being below between
    both but by can cannot could couldn d did didn do does doesn doing done down during each else ever few for from
    further had hadn has hasn have haven having he her here hers herself him himself his how i if im in into is isn it
    its itself ive just ll m me might mine more most much must my myself no nor not of off on once only onto or other
    our ours ourselves out over please re really s same shall she should shouldn so some something such t than that the
    their theirs them themselves then there these they this those through to too u under until up upon ur us ve very was
    wasn we were weren what whats when where whether which while who whom whose why with would wouldn you your
    yours yourself dont didnt cant thats
""")

# How a question points at the past, rather than what it is about.
FRAMING = _set("""
    remember recall remind mention mentioned tell told say said talk talked talking discuss discussed ask asked know
    earlier previous previously conversation chat kind type thing things likely happen happened name names named called
""")

# Characters that only hold a sentence together. A question is cut at them.
PARTICLES = "的了是我你他她它们吗呢吧啊在和与也就都很这那哪什么怎谁有个私何僕"

# What a copy of a sentence may add.
FILLERS = _set("ok okay oh yeah yes btw hey hi so also anyway please thanks")

TIME_WORDS = _set("""
    yesterday today tonight tomorrow ago last next recently lately week weeks weekend month months year years since
    monday tuesday wednesday thursday friday saturday sunday fri january february march april june july august
    september october november december summer winter spring autumn
""")

# The stemmer cannot join these to their plain forms.
IRREGULAR = dict(
    pair.split(":")
    for pair in _set("""
    ate:eat eaten:eat became:become began:begin begun:begin bought:buy broke:break broken:break brought:bring
    built:build came:come caught:catch children:child chose:choose chosen:choose drank:drink drew:draw drawn:draw
    drove:drive driven:drive fell:fall felt:feel flew:fly flown:fly forgot:forget found:find gave:give given:give
    goes:go gone:go went:go got:get gotten:get grew:grow grown:grow heard:hear held:hold kept:keep kid:child kids:child
    knew:know lost:lose made:make meant:mean met:meet paid:pay ran:run rode:ride said:say sang:sing saw:see seen:see
    sent:send shot:shoot slept:sleep sold:sell spent:spend spoke:speak swam:swim taught:teach thought:think threw:throw
    told:tell took:take taken:take won:win wore:wear wrote:write written:write favourite:favorite favourites:favorite
    fav:favorite fave:favorite colour:color colours:color mom:mother mum:mother dad:father pic:photo pics:photo
    picture:photo pictures:photo allergic:allergy film:movie films:movie
    """)
)

# So usual in any conversation that a match means little, even in a store too small to show it.
COMMON = _set("""
    like love want need get go make take give use used try work help thing time day today week year new good great best
    nice well way people one two lot look see think know feel find come keep let put start long last next first
    always never still even back right sure around now many little big name called favorite enjoy prefer recommend
    suggest plan set show mean word say tell ask question idea option old high low number will
    aber als auch auf aus bei das dass dem den der des du ein eine einem einen einer er es fur habe haben hatte ich ihr
    ist mein meine meinem meinen meiner mich mir mit nicht noch oder sich sie sind und uns von wann warum welche
    welchem welchen welcher welches wer wie wir wo zu zum zur
    al como cual cuando de del donde el ella en esta este fue la las le lo los mi mis para por que quien se su sus tu un
    una uno y yo che chi cosa da dei della di e gli ho il io mia mio nel non qual quale quando sono
    dat een het hoe ik je mijn naar niet op te voor waar wanneer wat welke zijn
    au aux avec ce dans est et les ma mes mon ne nous ou pas pour quel quelle qui sur une vous
    в во и как какая какой когда где кто ли меня мне мои моя мое на не о по с ты у что это я
""")
# Words of small talk, which a reply may share with a memory without repeating it.
PLEASANTRIES = _set("""
    ok okay k kk okey thx thanks thank thankyou ty cheers hi hello hey heya hiya yo bye goodbye later see ya cya yes
    yeah yep yup nope nah sure cool great nice awesome perfect good fine alright right lol lmao haha hahaha hehe hmm hm
    oh ah aw wow happy glad help helps helped welcome problem worries np anytime morning evening afternoon night day
    today sounds sound got get gotcha understood noted makes sense appreciate appreciated lot sorry care take well
    going let know need needs assist questions question feel free ask hear soon talk totally definitely absolutely
    exactly indeed agree true amazing wonderful excellent pleasure course continue go ahead keep mind remember hope
    many bunch one way time everything friend buddy mate
    danke bitte hallo tschuss ja nein gern gerne gut guten morgen vielen dank alles klar gracias hola adios vale si
    nada buenos dias muchas grazie ciao prego mille va bene bedankt hoi doei graag gedaan merci bonjour salut oui
    спасибо привет пока да нет хорошо
""")
