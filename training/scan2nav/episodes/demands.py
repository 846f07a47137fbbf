"""Model-written demands for the test split. The interpreter has none of them among its examples."""

from scan2nav.episodes.phrases import Split
from vln_policy.language.needs import NEEDS

_HELD_OUT = """
sleep: I've been yawning for an hour and want some shut-eye | I could sleep for a week
lounge: I'd love to sprawl out on something cosy | after this long day I want to sink into some cushions and relax
sit: I'd like to get off my feet for a bit | my knees ache and I have to sit | grandma would like a place to sit
drink: I'm parched and would love something chilled | a cold lemonade would be perfect right now
snack: my stomach is rumbling | I skipped lunch and could use a bite to eat
chill: this yoghurt will go off if it stays warm | the butter and cream must stay cool
cook: I feel like making a stir-fry tonight | the potatoes won't roast themselves
reheat: my soup has gone cold and needs heating | last night's curry needs a minute of warming
chop: these onions have to be sliced somewhere | I need room to knead some dough
dine: supper is ready and we should all sit down to it | I have a full plate and want to eat properly
put down: this hot mug is burning my hand and must go somewhere | I have to set these magazines down
work: I have a report to finish before tomorrow | I should sit and revise for my exam
watch: the match kicks off in five minutes and I want to see it | I'm in the mood for a documentary
read: I've finished my book and want another | I fancy a good story to read tonight
dress: I have nothing on that is fit for the party | I want to swap this shirt for a fresh one
shoes: I'm heading out and my feet are still bare | these muddy boots need putting away
store: this clutter has to be tidied away somewhere | I need a place to keep these spare things
bedside: I left my reading glasses next to my pillow | I want a glass of water to hand during the night
discard: I'm holding a used tissue and want rid of it | this empty packet needs throwing out
exercise: I'd like to break a sweat this morning | I mustn't skip my daily workout
lift: today is the day for my biceps | I feel like doing some heavy lifting
play: the kids want a game of catch | I feel like a kickabout
wash hands: my fingers are sticky and need a rinse | these plates have to be washed up
brush teeth: my teeth need a good clean | I'd like to splash some water on my face
bathe: I'm covered in mud and need a proper wash | a warm soak would do me good
relieve: my bladder is about to burst | I badly need to spend a penny
launder: I've run out of clean socks and must wash some | this load of washing needs doing
water: the ferns look dry and need a drink | those seedlings have to be watered
light: it's getting dim and I can hardly see | this corner could be a lot brighter
look out: I wonder what is happening out in the street | I'd like to watch the sunset
warm: I'm shivering and need to thaw out | my hands are like ice
cool: I'm sweltering in this heat | I could use a cool breeze
reflect: I wonder whether my tie is straight | I'd like a look at my own reflection
print: I need this form on paper | twenty copies of this handout are due by noon
sketch: let's brainstorm where everyone can see the notes | I want to write up the plan for the whole team
coffee: an espresso would wake me up | I'm dying for a hot cuppa
make music: I have a tune that I want to practise | it's time for my music lesson
ride: I'd like to pedal round the block | it's a fine day to cycle
drive: I have a long drive ahead of me | it's time to hit the road
swim: I'd like to do a few lengths | it's a fine day for a swim
charge: you are nearly out of power | this tablet is almost flat and needs plugging in
"""
DEMANDS: dict[Split, dict[str, tuple[str, ...]]] = {
    "train": {
        name: tuple(example for example in need.examples if not example.startswith(("where", "some", "the thing")))
        for name, need in NEEDS.items()
        if need.met_by
    },
    "test": {
        name: tuple(demand.strip() for demand in demands.split("|"))
        for name, _, demands in (line.partition(":") for line in _HELD_OUT.strip().splitlines())
    },
}
