"""How long a warm search of 30,000 made-up names takes. Fails if any query's median is 5 ms or more."""

import random
import sys
from itertools import islice
from statistics import median
from timeit import repeat

from crossquote.contracts.search import Entry
from crossquote.policies.matching import SearchIndex, merged
from pypinyin import lazy_pinyin

WORDS = [
    "华夏",
    "招商",
    "银行",
    "成长",
    "混合",
    "债券",
    "中证",
    "科技",
    "医药",
    "价值",
    "精选",
    "贵州",
    "平安",
]
QUERIES = ["茅台", "招行", "混合", "zsyh", "maotai", "a", "000001", "nosuchname", "没有这个"]


def made_up(number: int, chance: random.Random) -> Entry:
    stock = number < 6000
    name = "".join(chance.sample(WORDS, 2 if stock else 5))
    syllables = lazy_pinyin(name)
    symbol, initials = f"{number:06}.{'SZ' if stock else 'OF'}", "".join(one[0] for one in syllables)
    return Entry(symbol, "stock" if stock else "fund", name, None, initials, "".join(syllables))


def milliseconds(index: SearchIndex, query: str) -> float:
    return 1000 * median(repeat(lambda: list(islice(index.find(query), 11)), number=1, repeat=50))


if __name__ == "__main__":
    chance = random.Random(0)
    index = SearchIndex(merged([[made_up(number, chance) for number in range(30_000)]]))
    times = {query: milliseconds(index, query) for query in QUERIES}
    for query, ms in times.items():
        print(f"{ms:6.2f} ms  {query}")
    sys.exit(max(times.values()) >= 5)
