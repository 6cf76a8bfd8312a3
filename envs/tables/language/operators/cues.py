"""Words by which questions ask for operators."""

MORE = "more over above greater higher larger bigger longer taller heavier slower"
LESS = "less under below fewer lower smaller shorter lighter faster better"
MOST = """most highest largest greatest biggest longest tallest heaviest maximum max latest recent
    newest youngest slowest"""
LEAST = """least lowest smallest fewest shortest lightest minimum min earliest oldest older fastest
    quickest cheapest best"""
AFTER = "after later past beyond"
BEFORE = "before prior previous earlier"
NEGATION = """not no other besides except excluding exclude aside apart without outside non never
    t another else than addition along also but only same"""
COMPARISON = """than least most more less fewer over under above below before after since until
    prior previous between from through exceed beyond past within minimum maximum up higher lower
    greater larger smaller later earlier better worse top surpass plus onward multiple negative
    positive"""
RELATIVE = """than after before above below ahead behind over under prior previous since exceed
    beat more less later earlier preceding following"""
SEQUENCE = f"{RELATIVE} next until between past"
GAP = "difference differ than more less between apart gap by compared longer after before long"
NEIGHBOUR = "next after before previous prior following preceding"
EXTREME = f"{MOST} {LEAST} top worst bottom deepest"
END = "last bottom final"
RUN = "consecutive consecutively streak straight row"
SUM = "total combined sum altogether together overall"
MEAN = "average mean avg"
EVERY = "all each every always"
ALIKE = "same equal"
SAMENESS = """same as other also besides tie tied equal share along with another like else
    similar match addition aside apart"""

HIGH = f"{MOST} {MORE} top peak high best worst oldest older furthest farthest deepest"
LOW = f"{LEAST} {LESS} bottom low worst youngest younger newest smallest rarest"
SUPERLATIVE = f"{HIGH} {LOW} leading major"
THRESHOLD = """hit reach reached top older younger cheaper newer warmer colder hotter outside
    max min early late loss lost drop dropped fell grew rise rose gain increase decrease any ever"""
ORDER = """sort sorted order ordered ordering rank ranked ranking arrange ascending descending
    increasing decreasing alphabetical alphabetically lexicographic lexicographical chronological
    chronologically asc desc first to"""
ALPHABET = "sort order arrange ascending descending alphabetical alphabetically lexicographic z"
SHARE = """percent percentage pct share proportion fraction rate portion part ratio probability
    chance likely often contribute account majority half"""
CHANGE = """change grow growth grew grown increase decrease rise rose risen fall fell fallen drop
    gain decline shrink shrank improve jump swing up down moved lost"""
SPREAD = "deviation std stdev stddev sd spread variability variable vary varied volatile consistent"
