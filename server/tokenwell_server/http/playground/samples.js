// What the tabs hold before anyone types.

export const TEXT = `A model never sees letters. It sees tokens, like these.
Unbelievably, 1234567 + 89 takes more than three.
토큰은 글자가 아닙니다. 🦉🌙
الكلمات تصبح أرقامًا
def mean(xs):
    return sum(xs) / len(xs)  # <|endoftext|>`;

export const CHAT = [
  { role: "system", content: "You are a librarian. Answer briefly, and name your sources." },
  { role: "user", content: "Why do owls turn their heads so far?" },
  {
    role: "assistant",
    content: "Their eyes are tubes, fixed in the skull. To look aside, an owl must turn its head.",
  },
  { role: "user", content: "How far, exactly?" },
];

export const CORPUS = `The well stood at the end of the village, and the village drew its water \
from the well. In the morning the children carried the water, and in the evening their mothers \
carried the news. Nothing that was said at the well stayed at the well.

One dry summer the water sank lower, and lower, and lower still. The villagers lowered a longer \
rope, and then the longest rope that they had. When the bucket came up, it was full of words: short \
words and long words, old words and broken words, and the beginnings and endings of other words.

The children sorted them. Whenever two pieces kept turning up together, they tied the two together \
and counted them as one. By the end of the summer they could carry the whole story of the village \
in one bucket, and there was still room in the bucket for the water.`;
