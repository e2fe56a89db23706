"""Compare two pretrained text encoders, layer by layer.

    pip install -e ".[pretrained]"
    python examples/compare_pretrained.py --out activations
    lejepa compare activations/first.safetensors activations/second.safetensors --plot layers.png

The models are downloaded by name from Hugging Face, or loaded from folders.
"""

import argparse
import importlib
import inspect
from pathlib import Path

from safetensors.torch import save_file
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

from lejepa import similarity

MODULES = "argparse asyncio collections decimal logging os pathlib random socket statistics tarfile"


def built_in_sentences() -> list[str]:
    """First lines of docstrings in Python's standard library: English with no download."""
    found = set()
    for module in map(importlib.import_module, MODULES.split()):
        for _, member in inspect.getmembers(module):
            methods = vars(member).values() if inspect.isclass(member) else ()
            for documented in filter(callable, (member, *methods)):
                found.add((inspect.getdoc(documented) or "").partition("\n")[0])
    return sorted(line for line in found if len(line.split()) >= 6)


def activations(name: str, sentences: list[str]) -> dict[str, Tensor]:
    """Each transformer block's output, averaged over a sentence's tokens."""
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
    batches = (
        tokenizer(sentences[start : start + 32], padding=True, truncation=True, return_tensors="pt")
        for start in range(0, len(sentences), 32)
    )
    return similarity.collect(model, batches)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--second", default="distilbert/distilbert-base-uncased")
    parser.add_argument("--text", type=Path, help="a UTF-8 file with one sentence a line")
    parser.add_argument("--out", type=Path, help="a new folder for the activations")
    args = parser.parse_args()
    if args.out:
        args.out.mkdir(parents=True)

    lines = args.text.read_text("utf-8").splitlines() if args.text else built_in_sentences()
    # By length, so that batches need little padding.
    sentences = sorted(filter(str.strip, lines), key=len)
    xs, ys = activations(args.first, sentences), activations(args.second, sentences)
    if args.out:
        save_file(xs, args.out / "first.safetensors")
        save_file(ys, args.out / "second.safetensors")

    print(f"{len(sentences)} sentences. Rows: {args.first}. Columns: {args.second}.")
    for metric in "cka", "mutual_knn":
        result = similarity.compare(xs, ys, metric, permutations=200)
        print(f"\n{metric}: chance level {result.threshold:.3f}, p = {result.p_value:.3f}")
        for name, scores in zip(result.layers_x, result.scores, strict=True):
            print(name, *(f"{score:.2f}" for score in scores), sep="  ")


if __name__ == "__main__":
    main()
