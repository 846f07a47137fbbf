"""What people need, and what in a building meets it."""

Need = tuple[tuple[str, ...], ...]
"""Groups of kinds and rooms, the best first."""

_TABLE = """
sleep: bed > bedroom > sofa
lounge: sofa > armchair > chair, bench > living room
sit: sofa, armchair, chair, bench
drink: refrigerator > water cooler, vending machine > sink > kitchen
snack: refrigerator > vending machine, pantry > kitchen
chill: refrigerator
cook: stove > counter > microwave > kitchen
reheat: microwave > stove > kitchen
chop: counter > stove > kitchen
dine: dining table > table > dining room
put down: coffee table, side table > table > desk, counter
work: desk > computer > office > table
watch: tv > tv stand > living room
read: bookshelf
dress: wardrobe > dresser > bedroom
shoes: shoe rack
store: cabinet > wardrobe, bookshelf, box
bedside: nightstand > bed
discard: bin
exercise: exercise machine, treadmill, weights > gym > ball, bicycle
lift: weights > exercise machine > gym
play: ball
wash hands: sink > bathroom, kitchen
brush teeth: sink > bathroom
bathe: shower, bathtub > bathroom
relieve: toilet > bathroom
launder: washing machine > laundry room
water: plant
light: lamp
look out: window > balcony
warm: fireplace, radiator
cool: air conditioner, fan
reflect: mirror
print: printer
sketch: whiteboard
coffee: coffee machine > kitchen
make music: piano, guitar
ride: bicycle
drive: car > garage
swim: swimming pool
charge: charger
"""
NEEDS: dict[str, Need] = {
    name: tuple(tuple(group.split(", ")) for group in groups.split(" > "))
    for name, groups in (line.split(": ") for line in _TABLE.strip().splitlines())
}
