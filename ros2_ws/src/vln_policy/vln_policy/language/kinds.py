"""Model-written words for things and rooms. Those that a building lacks matter too: they are what gets refused."""


def _table(text: str) -> dict[str, tuple[str, ...]]:
    rows = (line.partition(":") for line in text.strip().splitlines())
    return {name: tuple(word.strip() for word in words.split(",") if word) for name, _, words in rows}


KINDS = _table("""
air conditioner: aircon, air conditioning, ac unit
aquarium: fish tank
armchair: easy chair, lounge chair, recliner
ball: exercise ball, gym ball, yoga ball, fitness ball, football, basketball, soccer ball
bathtub: bath, tub
bed: mattress
bench:
bicycle: bike
bin: trash can, garbage can, wastebasket, dustbin, rubbish bin, trash bin, waste bin, trash, garbage, rubbish
bookshelf: bookcase, shelf, shelves, bookshelves, shelving, shelving unit
box: crate, carton, cardboard box
cabinet: cupboard, sideboard, storage unit, credenza
car: truck, van, motorbike
chair:
charger: charging station, charging dock, dock
clock:
coat rack: coat stand, hat stand
coffee machine: coffee maker, espresso machine, kettle
coffee table:
computer: pc, monitor
counter: kitchen counter, countertop, worktop, kitchen cabinet, kitchen cupboard, kitchen unit, kitchen bench
crib: cot
curtain: drapes, blinds
desk: workstation, writing table, work table
dining table: dinner table, breakfast table
dining chair:
dishwasher:
door:
dresser: chest of drawers, drawers
dryer: tumble dryer
elevator: lift
exercise machine: gym equipment, fitness equipment, exercise equipment, workout equipment, fitness gear, gym gear
fan:
filing cabinet: file cabinet
fireplace: hearth
flower bed:
guitar:
lamp: floor lamp, table lamp, desk lamp
microwave: microwave oven
mirror:
nightstand: bedside table, night table, bedside cabinet, bedside drawers
office chair: desk chair, swivel chair
pet bed: dog bed, cat bed, dog basket
piano:
picture: painting, portrait
plant: houseplant, potted plant, pot plant, flowers
pool table: billiard table, snooker table, ping pong table, table tennis table
printer: copier, photocopier
radiator: heater
refrigerator: fridge, freezer, icebox, frig
rug: carpet, mat
shoe rack: shoe shelf, shoe cabinet, shoe stand, shoe cupboard
shower:
side table: end table
sign: banner, poster
sink: basin, washbasin, tap, faucet
sofa: couch, settee, loveseat, sectional, divan
stairs: staircase, stairway
stool:
stove: oven, cooker, hob, cooktop, stovetop, kitchen range
suitcase: luggage
table:
toilet: loo, lavatory, wc
treadmill: running machine
tv: television, telly, tv set, television set, flat screen, big screen
tv stand: tv cabinet, tv unit, media console, tv console, entertainment center, entertainment centre, television stand
vase:
vending machine:
wardrobe: closet, armoire
washing machine: washer
water cooler: water dispenser, water fountain
weights: dumbbell, barbell, weight rack, weight bench, dumbbell rack, workout bench, bench press
whiteboard: blackboard, chalkboard
window:
workbench:
""")
"""Each kind of object, with the other words for it."""

ROOMS = _table("""
attic: loft
balcony: terrace, patio, porch, veranda
basement: cellar, wine cellar
bathroom: restroom, washroom
bedroom:
dining room: dining area
entrance: entryway, foyer, lobby, reception
garage: driveway, carport
garden: yard, backyard, lawn, greenhouse, shed
guest room: spare room
gym: workout area, exercise area, fitness room, exercise room, fitness area, workout room
hallway: hall, corridor
kitchen: kitchenette, kitchen area
laundry room: utility room
living room: lounge, sitting room, family room, living area, front room
meeting room: conference room
nursery: playroom
office: study, home office
pantry: larder
roof: rooftop
storeroom: storage room
swimming pool: pool, sauna, hot tub, jacuzzi
workshop: lab, laboratory
""")

ELSEWHERE = (
    *("outside", "outdoors", "upstairs", "downstairs", "next door", "neighbour", "neighbor", "second floor"),
    *("shop", "supermarket", "restaurant", "hotel", "hospital", "airport", "museum", "showroom"),
)

SORTS = _table("""
cabinet: dresser, filing cabinet, tv stand
chair: armchair, stool, dining chair, office chair
exercise machine: treadmill, weights
seat: chair, armchair, sofa, bench, stool
side table: nightstand
table: coffee table, dining table, side table
""")
"""A word that also covers these kinds. "Table" is met by a coffee table."""

USUALLY_BY = {
    "armchair": ("chair", "sofa"),
    "coffee table": ("table", "sofa"),
    "counter": ("cabinet", "refrigerator"),
    "desk": ("table", "computer"),
    "dining chair": ("chair", "dining table"),
    "dining table": ("table", "chair"),
    "nightstand": ("cabinet", "bed"),
    "office chair": ("chair", "desk"),
    "side table": ("table", "sofa"),
    "tv stand": ("cabinet", "tv"),
}
"""Where nothing has the narrow name, a coffee table is the table that stands by a sofa."""

USUALLY_IN = _table("""
bathroom: toilet, bathtub, shower
bedroom: bed, wardrobe, nightstand, dresser
dining room: dining table
gym: exercise machine, treadmill, weights, ball
kitchen: refrigerator, stove, counter, microwave, dishwasher, dining table
living room: sofa, coffee table, tv, tv stand, armchair
office: desk, printer
""")
"""What is taken to stand in a room that the scan did not name, unless it is known to stand in another."""
