"""Words that carry a question's grammar and not its subject."""

STOPWORDS = frozenset(
    """
    a about after again all also am an and any are as at be been before being both but by can could d did didn
    do does doesn doing don during each for from had has have having he her here hers him his how i if in into
    is isn it its just ll m me might more most my no nor not of off on once only or other our out over own re s
    same she should so some such t than that the their them then there these they this those through to too
    under until up us ve very was wasn we were what when where which while who whom whose why will with would
    you your many much
    а бы был была были было быть в вот все вы где да для до его ее если есть еще же за зачем и из или их к как
    какая какие какой когда кто ли мне мы на нас не нет но о об он она они от по почему при про с так там то
    тут ты у уже чем что чтобы эта эти это этот я
    """.split()
)
