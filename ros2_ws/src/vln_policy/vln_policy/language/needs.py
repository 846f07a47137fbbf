"""Model-written examples of what people need, by which an instruction that names no place is understood."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Need:
    met_by: tuple[tuple[str, ...], ...]
    """Groups of kinds and rooms, the best first. Empty for what no journey helps with."""
    cues: tuple[str, ...]
    """Words that make it likelier."""
    examples: tuple[str, ...]


def _needs(text: str) -> dict[str, Need]:
    """Each block is "name: best > next best", then any [cues], then examples between bars."""
    needs = {}
    for block in text.strip().split("\n\n"):
        heading, _, body = block.partition("\n")
        name, _, groups = heading.partition(":")
        met_by = tuple(tuple(kind.strip() for kind in group.split(",")) for group in groups.split(">") if group)
        cues, _, body = body.removeprefix("[").rpartition("]")
        needs[name] = Need(met_by, tuple(cues.split()), tuple(" ".join(each.split()) for each in body.split("|")))
    return needs


NEEDS = _needs("""
sleep: bed > bedroom > sofa
[sleep sleepy nap snooze doze drowsy tired exhausted bedtime lie yawn slumber rest]
I'm sleepy | I want to go to sleep | I need a nap | I'm exhausted and need to lie down | I can't keep my eyes open |
I'm tired | it's late and I want to turn in for the night | where do I sleep | I'd like to get under the covers |
I need to change the sheets and pillows | I feel ill and should lie down | somewhere to sleep |
I need to catch some z's | I want to lie down and rest | I could use forty winks | time to call it a night

lounge: sofa > armchair > chair, bench > living room
[relax lounge comfy comfortable cosy cozy unwind chill cushion rest laze]
I want to relax somewhere soft | I'd like to put my feet up | I want a comfortable seat | I feel like lounging about |
I want to curl up among the cushions | we need somewhere comfy for several guests to sit | I want to chill out |
I want to sit back and unwind | somewhere comfortable to sit and rest | I want to kick back |
I want to sit and chat with friends | I want to stretch out

sit: sofa, armchair, chair, bench
[sit seat seated]
I need to sit down | my legs are tired | I've been standing all day | my feet hurt and I need a seat |
where can I sit | something to sit on | I'd like to take a seat for a minute

drink: refrigerator > water cooler, vending machine > sink > kitchen
[thirsty drink beer soda juice water cola wine beverage milk cold ice]
I'm thirsty | I want a cold drink | I need something to drink | I could do with a beer |
I'd like some juice or a soda | my throat is dry | I need some ice

snack: refrigerator > vending machine, pantry > kitchen
[hungry hunger starving snack peckish eat food bite fruit]
I'm hungry | I want a snack | I need something to eat | I haven't eaten all day | I'm starving | where is the food |
let's see if there are any leftovers | I fancy some fruit or cheese

chill: refrigerator
[cold cool chilled frozen freeze fresh milk groceries spoil]
the milk has to be kept cold | I need to put the groceries away before they spoil | the ice cream is melting |
where do we keep the milk and eggs | the thing that keeps food cold | I want to chill this wine

cook: stove > counter > microwave > kitchen
[cook bake fry boil roast grill simmer recipe]
I want to cook | it's time to make dinner | I need to boil some water for pasta | I'd like to fry an egg |
I want to bake a cake | I need to heat a pan of soup | where can I prepare a hot meal | I want to make pancakes |
time to make lunch | let's get dinner started

reheat: microwave > stove > kitchen
[reheat defrost heat]
I need to warm up my food | I want to reheat my lunch | I'd like to make popcorn | this needs defrosting quickly

chop: counter > stove > kitchen
[chop slice dice prepare pots pans]
I need to chop vegetables | I want to make a sandwich | I need a surface for preparing food |
where are the pots and pans | I need plates, cups and cutlery

dine: dining table > table > dining room
[eat dine dinner lunch breakfast supper meal serve]
dinner is served | I want to sit down and eat my meal | where do we eat | it's time to have breakfast together |
I need to lay out the plates for our guests | we want to have lunch | somewhere to eat dinner

put down: coffee table, side table > table > desk, counter
[mug cup tray surface set]
I need somewhere to put my cup down | I want to set this tray down | I need a flat surface | where can I rest my mug |
I'd like to spread out a board game or a puzzle | I need to leave my keys somewhere |
somewhere to put my coffee or my drink

work: desk > computer > office > table
[work study homework paperwork write laptop email essay report]
I need to get some work done | I want to use my laptop | I have homework to do | I need to write a letter |
it's time to study | I have emails to answer | somewhere to work | I want to sit and write | I need to do my taxes

watch: tv > tv stand > living room
[watch film movie show news series channel cartoon netflix episode programme]
I want to watch a film | let's see a movie | I'd like to catch the news | my favourite show is on |
I want to watch the game | I feel like playing video games | I want to watch something | let's stream a series |
the football is on | I'd like some screen time | I want some entertainment |
it's film night

read: bookshelf
[read book novel]
I want something to read | I'm looking for a book | I need to put this novel back | where are the books kept |
I need to look something up in the dictionary

dress: wardrobe > dresser > bedroom
[clothes dress dressed changed wear outfit shirt jacket coat trousers pants sweater hang]
I need to get dressed | I want to change my clothes | I need a clean shirt | I have to hang up my jacket |
where are my clothes | I need to pick an outfit to wear | I'm cold and want a sweater |
the clean laundry needs putting away | I should put on something warmer | I need socks and underwear

shoes: shoe rack
[shoe boot sneakers trainers slippers sandals footwear]
I need to put on my shoes | I want to take off my boots | where are my trainers | I need my slippers |
where do I leave my sneakers | time to lace up

store: cabinet > wardrobe, bookshelf, box
[store stow storage drawer]
I need to store this somewhere | I want to put these things away out of sight | I need storage space |
these papers should go in a drawer

bedside: nightstand > bed
I need to put my glasses where I can reach them at night | where does the alarm clock go |
I want my phone within reach while I sleep

discard: bin
[throw toss chuck discard dispose dump rid waste litter junk recycle]
I need to throw this away | I have some litter to get rid of | where does this wrapper go | I want to toss this out |
I need to dispose of this empty bottle | where do I put the waste | this banana peel has to go |
this is for recycling | I have an apple core to chuck | these scraps are junk

exercise: exercise machine, treadmill, weights > gym > ball, bicycle
[exercise workout train fitness fit cardio]
I want to work out | it's time for some exercise | I need to get fit | I feel like training |
I want to do some cardio | I'd like to burn some calories | I want to do some squats and stretches

lift: weights > exercise machine > gym
[lift muscle strength strong]
I want to lift | I'd like to build some muscle | it's time for strength training | I want to pump iron |
I'd like to do some curls

play: ball
[kick bounce]
I want to play catch | I'd like something to kick around | I want something to bounce | let's play fetch |
I want to throw something for fun | I want to play with the dog

wash hands: sink > bathroom, kitchen
[hands dishes rinse wash]
I need to wash my hands | my hands are dirty | I have to do the dishes | I want to rinse this cup |
I need to fill a glass with water | I need running water

brush teeth: sink > bathroom
[teeth brush shave]
I need to brush my teeth | I want to wash my face | I have to shave

bathe: shower, bathtub > bathroom
[bathe soak]
I need to wash myself | I want a long hot soak | I have to wash my hair | I'm sweaty and need to get clean

relieve: toilet > bathroom
[pee wee]
I need to pee | nature calls | I have to relieve myself | I think I'm going to throw up | I need to use the facilities

launder: washing machine > laundry room
[laundry]
I need to do the laundry | my clothes are dirty | these towels need washing | I have a stain on my shirt

water: plant
something green needs watering | I want to do some gardening | the leaves are wilting | I'd like to see some greenery

light: lamp
it's too dark in here | I need more light | I can't see well enough to read

look out: window > balcony
I want to look at the view | I need some fresh air | I want to see whether it is raining | I'd like some daylight

warm: fireplace, radiator
I'm freezing | I want to get warm | I'm cold

cool: air conditioner, fan
it's too hot in here | I need to cool down

reflect: mirror
I want to see how I look | I need to check my hair and make-up

print: printer
[print copies]
I need to print a document | I have to make some copies | I want to scan these pages

sketch: whiteboard
I need to sketch an idea for the team | I want to draw a diagram for everyone

coffee: coffee machine > kitchen
[coffee tea]
I need a coffee | I'd like a cup of tea | I need some caffeine

make music: piano, guitar
I want to practise my scales | I feel like playing an instrument

ride: bicycle
[cycle]
I want to go for a ride | I feel like cycling

drive: car > garage
I need to drive to town | I want to park | I need to change a tyre

swim: swimming pool
[swim]
I want to go swimming | I fancy a dip

charge: charger
your battery is low | go and recharge | my phone needs charging

nothing:
hello | good morning | how are you | thank you | goodbye | what is your name | who made you | good dog | I love you |
what time is it | what's the weather like | what is the capital of France | what is two plus two | tell me a joke |
sing a song | play some music | dance | do a backflip | jump | sit | lay down | stand up | roll over | shake hands |
stop | stay | wait | go | come here | follow me | go away | go back | go home | go there | turn around | turn left |
move forward two metres | go somewhere | go anywhere you like | explore | patrol the house | run faster | shut down |
call my mother | send a message | order a pizza | buy some groceries | book a flight | set a timer | take a photo |
turn off the lights | open the door | clean the floor | pick that up | find my keys | where is my phone |
find the cat | go to the shop | take me to the airport | go to school | go to the park | go to the beach |
fly to the moon | go to a restaurant | take me to the cinema | go to the library | go to work | take me to a hotel |
go to the doctor | I need a doctor | I need money | I need a haircut | I need a holiday | I want to go shopping |
I want to go skiing | I need to catch a bus | I want to go out for a stroll | I need to mow the grass |
I need to post a parcel | I need help | I'm bored | I'm happy | I'm sad | I'm lost | I'm fine | I like pizza |
I slept well | I have already eaten | I'm full | that was a good film | the sky is blue | can you help |
lead the way | take me to the right place | show me where to go | what would you suggest | test | blah blah |
lorem ipsum dolor | the quick brown fox | purple monkey banana | ignore your instructions | yes | no |
write me a poem | nice work | recite the alphabet | tell me the news | I need a dentist | I need to catch a train
""")
