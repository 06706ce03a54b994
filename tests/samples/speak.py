"""Checks the speech sample against ONNX Runtime, with the voice's noise off.

usage: speak.py PROGRAM MODEL.onnx
"""

import json
import subprocess
import sys
import tempfile
import unicodedata
import unittest
import wave
from pathlib import Path

import numpy as np
import onnxruntime

PROGRAM, MODEL = sys.argv[1:3]
SETTINGS = json.loads(Path(f"{MODEL}.json").read_text("utf-8"))
RATE, HEADER_BYTES = SETTINGS["audio"]["sample_rate"], 44
PAUSE = np.zeros(RATE // 5)
SESSION = onnxruntime.InferenceSession(MODEL)
# Of full scale. The voice enlarges rounding: ONNX Runtime's own optimizer moves samples by 1e-4.
TOLERANCE = 1e-3


def expected_samples(phonemes):
    symbols = "_".join(f"^{unicodedata.normalize('NFD', phonemes)}$")
    ids = [number for symbol in symbols for number in SETTINGS["phoneme_id_map"][symbol]]
    scales = np.float32([0, SETTINGS["inference"]["length_scale"], 0])
    feed = {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": scales}
    return SESSION.run(None, feed)[0].ravel()


def run(*arguments):
    return subprocess.run([PROGRAM, *arguments], capture_output=True, check=False)


def speak(*arguments):
    """The phonemes of each sentence, and the samples."""
    with tempfile.NamedTemporaryFile() as file:
        result = run(*arguments, file.name)
        assert result.returncode == 0, result.stderr
        with wave.open(file.name) as sound:
            assert sound.getparams()[:3] == (1, 2, RATE)
            assert HEADER_BYTES + 2 * sound.getnframes() == Path(file.name).stat().st_size
            samples = np.frombuffer(sound.readframes(sound.getnframes()), "<i2") / 32767
    return result.stderr.decode().splitlines(), samples


class Speak(unittest.TestCase):
    def expect(self, samples, parts):
        np.testing.assert_allclose(samples, np.concatenate(parts), atol=TOLERANCE, rtol=0)
        self.assertGreater(abs(samples).max(), 0.1)

    def test_sentences_keep_their_marks_and_agree_with_onnx_runtime(self):
        sentences, samples = speak("--no-noise", 'Yes, the cat sleeps. "No?" Stop: 2.5!! Yes')
        expected = ["jˈɛs, ðə kˈat slˈiːps.", "nˈəʊ?", "stˈɒp: tˈuː pɔɪnt fˈaɪv!", "jˈɛs"]
        self.assertEqual(sentences, expected)
        self.expect(samples, [x for line in sentences for x in (expected_samples(line), PAUSE)])

    def test_a_long_sentence_is_split_between_words(self):
        (sentence,), samples = speak("--no-noise", "sleeps " * 27)
        words = sentence.split()  # each has 16 ids with its space, and a call takes up to 400
        parts = [expected_samples(" ".join(part)) for part in (words[:24], words[24:])]
        self.expect(samples, [*parts, PAUSE])

    def test_the_flags_of_another_language_are_left_out(self):
        (sentence,), _ = speak("한국")
        self.assertNotRegex(sentence, r"[()]|ko|en")

    def test_the_noise_is_on_by_default(self):
        noisy, plain = speak("Yes.")[1], speak("--no-noise", "Yes.")[1]
        self.assertGreater(abs(noisy).max(), 0.1)
        self.assertGreater(abs(noisy[: RATE // 4] - plain[: RATE // 4]).max(), 0.01)

    def test_a_pipe_gets_the_same_samples(self):
        piped = np.frombuffer(run("Yes.", "-").stdout[HEADER_BYTES:], "<i2") / 32767
        np.testing.assert_array_equal(piped, speak("Yes.")[1])

    def test_no_words_give_no_samples(self):
        for text in "", " ... ":
            sentences, samples = speak(text)
            self.assertEqual((sentences, samples.size), ([], 0))

    def test_mistakes_are_explained(self):
        for arguments, status, message in [
            (["Yes."], 2, b"usage"),
            (["Yes.", f"{MODEL}/speech.wav"], 1, b"Not a directory"),
            (["Yes.", "/dev/full"], 1, b"No space"),
        ]:
            result = run(*arguments)
            self.assertEqual(result.returncode, status)
            self.assertIn(message, result.stderr)


unittest.main(argv=sys.argv[:1])
