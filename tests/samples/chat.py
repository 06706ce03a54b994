"""Checks the chat sample's tokenizer against Hugging Face's, and holds a conversation."""

import ctypes
import random
import subprocess
import sys
from pathlib import Path

import transformers

program, folder = sys.argv[1], Path(sys.argv[2])
library = folder / "tokenizer.so"
sources = ["samples/chat/tokenizer.c", folder / "vocabulary.c"]
subprocess.run(
    ["cc", "-O1", "-shared", "-fPIC", "-Isamples/chat", *sources, "-o", library], check=True
)
tokenize = ctypes.CDLL(str(library.resolve())).tokenize
reference = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")

random.seed(0)
pieces = [*" \t\n'.,-1é日🙂\u00a0\u0301²", "  ", "the", "'s", "'ll", "Straße", "2048", "Привет"]
texts = ["".join(random.choices(pieces, k=random.randrange(12))) for _ in range(3000)]
for text in [*texts, Path("README.md").read_text(encoding="utf-8")]:
    tokens = (ctypes.c_int64 * len(text.encode()))()
    count = tokenize(text.encode(), tokens)
    assert tokens[:count] == reference.encode(text, add_special_tokens=False), repr(text)


def talk(*lines):
    done = subprocess.run(
        [program, "0"], input="\r\n".join(lines), text=True, capture_output=True, check=True
    )
    return done.stdout, done.stderr


question = "What is the capital of France?"
answer, notes = talk(question)
assert "Paris" in answer and "a second" in notes, (answer, notes)
assert "Rome" in talk(question, "And of Italy?")[0]
assert talk(question, "/new", question)[0] == 2 * answer
late, notes = talk("1 " * 2000, "x" * 9000, question)
assert "no room" in notes and "at most" in notes and late.strip() == answer.strip(), (late, notes)
print("The tokenizer agrees, and the model answers.")
