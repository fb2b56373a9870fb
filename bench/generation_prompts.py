"""The prompts of the generation benchmark."""

ORDINARY = [
    "The ferry leaves the harbour at dawn and",
    "In 1969, a small team of engineers in Houston",
    "My grandmother kept her recipes in a tin box, and",
    "The central bank said on Tuesday that",
    "To install the library, first open a terminal and",
    "Photosynthesis is the process by which",
    "When the storm finally passed, the villagers",
    "The match was decided in the last minute, when",
    "Dear Sir, I am writing to complain about",
    "Scientists who study the deep ocean have found",
    "Once upon a time, in a kingdom by the sea,",
    "The main difference between a list and a tuple is",
    "After three years abroad, she came home to",
    "The city council voted last night to",
    "A good loaf of bread needs only",
]

_PASSAGES = [
    "The ferry leaves the harbour at dawn and reaches the islands shortly before noon. Passengers who want "
    "to return on the same day should be back at the pier by four, because the last boat does not wait. "
    "Tickets are sold on board, and bicycles travel free outside the summer months. Dogs must stay on the "
    "lower deck.",
    "The committee met on Thursday to review the budget for the new library. After a long debate, its "
    "members agreed to delay the east wing by two years and to spend the savings on books and longer "
    "opening hours. The mayor, who had argued for the full plan, said that she would bring the matter back "
    "in the spring.",
    "Honey bees tell each other where flowers are by dancing on the comb. The angle of the dance gives the "
    "direction relative to the sun, and its length gives the distance. Other workers follow the dancer in "
    "the dark, feeling her movements with their antennae, and then fly out to find the same patch of "
    "blossom.",
    "Before you replace the filter, switch the pump off and close both valves. Unscrew the housing by hand, "
    "pour out the water that is left, and rinse the bowl. Fit the new cartridge with its arrow pointing "
    "up, tighten the housing, and open the valves slowly while you watch the seal for any sign of a leak.",
    "The old road crossed the pass at a height of two thousand metres and was closed by snow for half of "
    "the year. Traders who could not wait hired guides from the nearest village, who led their mules over a "
    "steeper path to the south. The tunnel, opened in 1911, put an end to that trade within a single "
    "winter.",
]

# Each gives a passage and starts to repeat it.
QUOTING = [f'The notice read: "{p}"\n\nShe read it again: "{" ".join(p.split()[:5])}' for p in _PASSAGES]
