"""Times the depth analysis on generated records, against a WordNet look-up per token.

    python benchmarks/flickr_speed.py [--records 1500000]

Both read the same file, strip the same markup and use the same tokens, so the ratio is that of the look-ups alone.
The analysis finds all eight variants and pays for loading WordNet. The baseline finds only `paper`, runs on a sample
after a warm-up, and is scaled up. Times are CPU seconds of one process.
"""

import argparse
import gzip
import json
import random
import resource
import string
import time
import zipfile
from collections.abc import Callable, Iterable
from itertools import accumulate, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from everylabel.common.resources import bundled
from everylabel.hierarchy.wordnet import open_wordnet
from everylabel.studies.flickr.depth import DepthFinder, plain_text, tokenise, unpack
from everylabel.studies.flickr.readers import read_rows
from everylabel.studies.flickr.settings import TextFile
from everylabel.studies.flickr.tally import count_depths

SAMPLE = 5000  # records for the baseline
UNKNOWN_WORDS = 1_000_000  # names, other languages and tags run together


def word_source(rng: random.Random) -> Callable[[int], list[str]]:
    """Seven words in ten are English, as frequent as in WordNet's glosses; the rest follow Zipf's law."""
    with zipfile.ZipFile(bundled("wordnet-3.0.zip")) as archive:
        lines = archive.read("wordnet/data.noun").decode().splitlines()
    english = rng.sample(" ".join(line.partition("|")[2] for line in lines).split(), 700_000)
    unknown = ["".join(rng.choices(string.ascii_lowercase + "é", k=rng.randint(4, 12))) for _ in range(UNKNOWN_WORDS)]
    zipf = list(accumulate(1 / rank for rank in range(1, UNKNOWN_WORDS + 1)))
    pool = english + rng.choices(unknown, cum_weights=zipf, k=300_000)
    return lambda count: rng.choices(pool, k=count)


def write_records(path: Path, count: int) -> float:
    """No text repeats, and the fields are as long as in the real sample. Returns the characters per record."""
    rng, characters = random.Random(0), 0
    words = word_source(rng)
    with gzip.open(path, "wt", compresslevel=1) as stream:
        for number in range(count):
            title = f"IMG_{number}" if rng.random() < 0.3 else " ".join(words(rng.randint(1, 8))).title()
            description = " ".join(words(1 + int(rng.expovariate(1 / 42)))) if rng.random() < 0.4 else ""
            if description and rng.random() < 0.25:
                description += f' &amp; more: <a href="https://example.org/{number}" rel="nofollow">example.org/a</a>'
            tags = words(1 + int(rng.expovariate(1 / 16))) if rng.random() < 0.46 else []
            characters += len(title) + len(description) + len(" ".join(tags))
            stream.write(json.dumps({"title": title, "description": description, "tags": tags, "taken": "2019-06-01"}))
            stream.write("\n")
    return characters / count


def look_up_each_token(records: Iterable, split: Callable[[str], list[str]]) -> list[int]:
    wordnet, found = open_wordnet(), []
    for record in records:
        for field in record[:3]:
            depths = []
            for token in split(plain_text(field or "")):
                forms = wordnet._morphy(token, "n")  # what WordNetLemmatizer calls
                if not forms and token.endswith("'s"):
                    forms = wordnet._morphy(token[:-2], "n")
                if forms:
                    senses = wordnet.synsets(min(forms, key=len), "n")
                    depths.append(min(sense.min_depth() for sense in senses))
            found.append(max(depths, default=-1))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--records", type=int, default=1_500_000)
    count = parser.parse_args().records
    with TemporaryDirectory() as folder:
        path = Path(folder, "records.jsonl.gz")
        print(f"{count:,} generated records of {write_records(path, count):.0f} characters on average")

        started, wall = time.process_time(), time.perf_counter()
        count_depths([TextFile(path=str(path))])
        seconds, wall = time.process_time() - started, time.perf_counter() - wall
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        print(f"analysis: {seconds:.1f} s ({wall:.1f} s on the clock), at most {peak:.0f} MB")

        from nltk import word_tokenize

        sample = min(SAMPLE, count)
        expected = look_up_each_token(islice(read_rows(path), sample), tokenise)
        finder = DepthFinder()
        fields = (field for record in islice(read_rows(path), sample) for field in record[:3])
        found = [unpack(finder.packed_depths(plain_text(field)))[0] for field in fields]  # `paper` is the first variant
        if found != expected:
            raise SystemExit("The two ways give different depths.")
        for name, split in (("our", tokenise), ("NLTK's", lambda text: word_tokenize(text, preserve_line=True))):
            started = time.process_time()
            look_up_each_token(islice(read_rows(path), sample), split)
            scaled = (time.process_time() - started) * count / sample
            print(f"a look-up per token, with {name} tokeniser: {scaled:.0f} s, {scaled / seconds:.1f} times as long")


if __name__ == "__main__":
    main()
