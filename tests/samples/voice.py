"""Checks the voice sample against ONNX Runtime, and on WAV files as various programs save them.

usage: voice.py PROGRAM MODEL.onnx RECORDING.wav
"""

import struct
import subprocess
import sys
import unittest
import wave

import numpy as np
import onnxruntime

PROGRAM, MODEL, RECORDING = sys.argv[1:4]
RATE, CHUNK, OVERLAP = 16000, 512, 64
PCM, ADPCM, FLOAT, A_LAW, MU_LAW, EXTENSIBLE = 1, 2, 3, 6, 7, 0xFFFE

with wave.open(RECORDING) as recording:
    assert (recording.getframerate(), recording.getsampwidth()) == (RATE, 2)
    CALL = np.frombuffer(recording.readframes(recording.getnframes()), "<i2")
PART = CALL[5 * RATE : 10 * RATE]  # silence, then speech


def expected_probabilities(samples):
    session = onnxruntime.InferenceSession(MODEL)
    padded = np.pad(samples / 32768, (OVERLAP, -len(samples) % CHUNK)).astype(np.float32)
    state, results = np.zeros((2, 1, 128), np.float32), []
    for start in range(0, len(samples), CHUNK):
        window = padded[None, start : start + OVERLAP + CHUNK]
        result, state = session.run(None, {"input": window, "state": state, "sr": np.array(RATE)})
        results.append(result.item())
    return np.array(results)


def chunk(tag, body, size=None):
    return (
        tag + struct.pack("<I", len(body) if size is None else size) + body + bytes(len(body) % 2)
    )


def wav(data, encoding=PCM, width=2, channels=1, rate=RATE, *, more=b"", tags=b"", size=None):
    frame = width * channels
    form = struct.pack("<HHIIHH", encoding, channels, rate, rate * frame, frame, 8 * width) + more
    samples = chunk(b"data", bytes(data), size)
    return chunk(b"RIFF", b"WAVE" + tags + chunk(b"fmt ", form) + samples + tags)


def run(file, *options):
    return subprocess.run([PROGRAM, *options, "-"], input=file, capture_output=True, check=False)


def probabilities(file):
    result = run(file, "--probabilities")
    assert result.returncode == 0 and not result.stderr, result.stderr
    return np.array([float(line.split()[1]) for line in result.stdout.splitlines()])


def resampled(samples, rate):
    count = len(samples) * rate // RATE
    return np.fft.irfft(np.fft.rfft(samples / 32768), count) * count / len(samples)


def telephone_levels(encoding):
    """The value of each code: the middle of its step, in the eight segments of G.711."""
    widths = [16, *(16 << k for k in range(7))] if encoding == A_LAW else [8 << k for k in range(8)]
    steps = np.repeat(widths, 16)
    sizes = np.cumsum(steps) - steps // 2 - (4 if encoding == MU_LAW else 0)
    inverted = 0x55 if encoding == A_LAW else 0x7F
    return np.concatenate([-sizes, sizes])[np.arange(256) ^ inverted]


class Voice(unittest.TestCase):
    def expect(self, file, samples):
        np.testing.assert_allclose(probabilities(file), expected_probabilities(samples), atol=1e-4)

    def test_a_whole_call_agrees_with_onnx_runtime(self):
        self.expect(wav(CALL), CALL)

    def test_the_stretches_are_where_the_probability_is_high(self):
        *lines, total = subprocess.check_output([PROGRAM, RECORDING], text=True).splitlines()
        high = expected_probabilities(CALL) > 0.5
        times, found = (np.arange(len(high)) + 0.5) * CHUNK / RATE, np.zeros_like(high)
        for words in map(str.split, lines):
            found |= (float(words[2]) < times) & (times < float(words[4]))
        self.assertTrue(0.2 < high.mean() < 0.9)
        self.assertLess((found != high).mean(), 0.02)
        self.assertIn("in 30.00 s", total)

    def test_every_layout_gives_the_same_result(self):
        wide = PART.astype("<i4") << 16
        packed = wide.view(np.uint8).reshape(-1, 4)[:, 1:].copy()
        extension = struct.pack("<HHIH14x", 22, 24, 4, PCM)
        files = {
            "24 bits": wav(packed, width=3),
            "32 bits": wav(wide, width=4),
            "extensible": wav(packed, EXTENSIBLE, 3, more=extension),
            "float": wav((PART / 32768).astype("<f4"), FLOAT, 4, more=bytes(2)),
            "double": wav(PART / 32768, FLOAT, 8),
            "stereo": wav(np.stack([PART + 50, PART - 50], axis=1), channels=2),
            "tags of odd length": wav(PART, tags=chunk(b"LIST", b"x" * 2001)),
            "no length": wav(PART, size=0),
            "RF64": b"RF64" + wav(PART, size=0xFFFFFFFF)[4:],
        }
        for name, file in files.items():
            with self.subTest(name):
                self.expect(file, PART)

    def test_bytes_are_expanded(self):
        self.expect(wav(((PART >> 8) + 128).astype(np.uint8), width=1), PART >> 8 << 8)
        for encoding in A_LAW, MU_LAW:
            levels = telephone_levels(encoding)
            codes = abs(PART[:, None] - levels).argmin(axis=1).astype(np.uint8)
            self.expect(wav(codes, encoding, 1), levels[codes])

    def test_other_rates_find_the_same_speech(self):
        expected = expected_probabilities(PART)
        for rate in 8000, 22050, 44100, 48000:
            actual = probabilities(wav(resampled(PART, rate), FLOAT, 8, rate=rate))
            self.assertLess(abs(actual - expected).mean(), 0.02, rate)

    def test_a_nan_does_not_stay_in_the_state(self):
        self.expect(wav(np.append(np.nan, PART / 32768), FLOAT, 8), np.append(0, PART))

    def test_a_file_that_is_cut_short_is_read_with_a_warning(self):
        result = run(wav(PART)[: 44 + 4 * RATE + 1])
        self.assertEqual(result.returncode, 0)
        self.assertIn(b"in 2.00 s", result.stdout)
        self.assertIn(b"cut short", result.stderr)

    def test_other_files_are_explained(self):
        cases = [
            (b"", "empty"),
            (b"hello", "not a WAV file"),
            (b"ID3\4" + bytes(40), "MP3"),
            (b"\0\0\0\x20ftypM4A ", "M4A"),
            (wav(PART)[:30], "ends before its first sample"),
            (wav(PART, ADPCM), "compressed"),
            (wav(PART, channels=0), "damaged"),
            (wav(PART, FLOAT, 2), "unknown size"),
            (wav(PART, rate=0), "sample rate"),
        ]
        for file, message in cases:
            result = run(file)
            self.assertEqual(result.returncode, 1, message)
            self.assertIn(message, result.stderr.decode())


unittest.main(argv=sys.argv[:1])
