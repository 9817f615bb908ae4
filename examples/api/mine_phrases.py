"""Find the maximal frequent sequences that three sentences share, with gaps of one word at most."""

from filterd import api

texts = [
    "The night train leaves at ten.",
    "A night sleeper train leaves daily.",
    "Every night this train leaves full.",
    "Wheat prices rose.",
]
documents = [api.Document(str(number), text=text) for number, text in enumerate(texts)]

for found in api.mine_phrases(documents, min_support=3, max_gap=1):
    print(found.phrase, found.support)

# Output:
# ['night', 'train', 'leaves'] 3
