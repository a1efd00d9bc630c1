"""The words that generated cases are made of. Changing them changes every seed's cases."""

NAMES = ("Amara", "Bruno", "Chen", "Dalia", "Emil", "Farah", "Goran", "Hana", "Ines", "Jonas", "Kofi", "Leila")
CITIES = ("Oslo", "Lima", "Cairo", "Osaka", "Perth", "Quito", "Dublin", "Nairobi", "Porto", "Denver", "Hanoi", "Riga")
THINGS = ("kettle", "ladder", "lamp", "basket", "mirror", "blanket", "clock", "bench", "bicycle", "umbrella")
COLOURS = ("red", "green", "blue", "yellow", "black", "white", "orange", "purple")

FILLER = (
    "The road follows the river as far as the old mill.",
    "Rain fell through the night and had cleared by morning.",
    "A market is held in the square twice a week.",
    "The fields to the north are left for grazing.",
    "Most of the houses are built of local stone.",
    "In autumn the orchards need every pair of hands.",
    "The school stands a little apart, behind a row of trees.",
    "Boats are pulled up on the bank before winter.",
    "Few travellers stay for longer than a day.",
    "The bridge was widened after the great flood.",
)
