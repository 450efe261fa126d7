"""Tokens and padding, beside tiktoken and torch."""

import json
import multiprocessing
import subprocess
import threading
from pathlib import Path

import numpy as np
import peers
import pytest
import torch
from conftest import REPOSITORY
from stoker import text
from torch.nn.utils.rnn import pad_sequence

PAGES = [path.read_text() for path in sorted((REPOSITORY / "docs").glob("*.md"))]
ODD = ["", "<|endoftext|>", "a\ud800b", "\ud83d\ude00", "x\udc00\ud800", "\0 \u3000字'll"]


@pytest.fixture(scope="module")
def gpt2():
    return peers.tiktoken_gpt2()


def test_tokens_are_tiktokens(gpt2):
    wanted = [gpt2.encode_ordinary(page) for page in PAGES + ODD]
    assert [text.encode(page, eot=False).tolist() for page in PAGES + ODD] == wanted
    batch = text.encode_batch(iter((PAGES + ODD) * 4), threads=3)
    assert [tokens.tolist() for tokens in batch] == [[*own, gpt2.eot_token] for own in wanted] * 4
    assert all(tokens.dtype == np.int64 and tokens.flags.writeable for tokens in batch)


def test_decoding_is_tiktokens(gpt2):
    tokens = list(range(text.EOT + 1))
    for given in (tokens, np.array(tokens, np.uint16), torch.tensor(tokens[::-1]).flip(0)):
        assert text.decode(given) == gpt2.decode(tokens)
    assert text.decode([]) == ""
    for bad in (-100, text.EOT + 1):
        with pytest.raises(ValueError, match=f"{bad} is not a GPT-2 token"):
            text.decode([1, bad])


@pytest.mark.parametrize("side", ["left", "right"])
def test_padding_is_torchs(side):
    rows = [[1, 2, 3], [], (4,), np.arange(10, dtype=np.uint16)[::2], torch.tensor([7, 0])]
    tensors = [torch.tensor([int(token) for token in row], dtype=torch.int64) for row in rows]
    ids, mask = text.pad(rows, pad_id=-100, side=side)
    wanted = pad_sequence(tensors, batch_first=True, padding_value=-100, padding_side=side)
    assert torch.equal(torch.from_numpy(ids), wanted)
    assert torch.equal(torch.from_numpy(mask), (wanted != -100).long())


def test_the_width():
    rows = [[1, 2, 3, 4, 5], [6]]
    assert text.pad(rows, multiple_of=4)[0].shape == (2, 8)
    assert text.pad(rows, max_length=9)[0].shape == (2, 5)
    assert text.pad(rows, max_length=6, multiple_of=4)[0].shape == (2, 6)
    assert text.pad(rows, max_length=2, side="left")[0].tolist() == [[1, 2], [0, 6]]
    assert (text.pad([])[0].shape, text.pad([[], []])[1].shape) == ((0, 0), (2, 0))


@pytest.mark.parametrize(
    "call",
    [
        lambda: text.pad([[1.5]]),
        lambda: text.pad([np.ones(2)]),
        lambda: text.pad([1, 2]),
        lambda: text.pad([[1]], side="top"),
        lambda: text.pad([[1]], multiple_of=0),
        lambda: text.encode(b"bytes"),
        lambda: text.encode_batch("one text"),
        lambda: text.encode_batch(["a"], threads=0),
    ],
)
def test_mistakes_raise(call):
    with pytest.raises((TypeError, ValueError)):
        call()


def count_tokens(_):
    return sum(map(len, text.encode_batch(PAGES * 4, threads=2)))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_in_the_middle_of_a_batch_can_encode():
    done = threading.Event()

    def keep_busy():
        while not done.is_set():
            count_tokens(None)

    busy = threading.Thread(target=keep_busy)
    busy.start()
    try:
        with multiprocessing.get_context("fork").Pool(4) as pool:
            assert set(pool.map_async(count_tokens, range(8)).get(300)) == {count_tokens(None)}
    finally:
        done.set()
        busy.join()


def test_the_command_writes_what_nanogpt_reads(shell, gpt2):
    Path("a.txt").write_text(PAGES[0])
    records = "".join(json.dumps({"text": page}) + "\n" for page in PAGES + ODD)
    Path("b.jsonl").write_text(records)
    said = shell.run("stoker", "tokenize", "a.txt", "b.jsonl", "-o", "new/train.bin").stderr
    each = [[*gpt2.encode_ordinary(page), text.EOT] for page in [PAGES[0], *PAGES, *ODD]]
    wanted = np.concatenate(each).astype("<u2")
    assert np.array_equal(np.memmap("new/train.bin", "<u2", "r"), wanted)
    assert f"{len(wanted):,} tokens of {len(each)} documents" in said

    piped = ["stoker", "tokenize", "-", "--field", "text", "-o", "-"]
    written = subprocess.check_output(piped, input=records.encode())
    assert written == wanted[len(each[0]) :].tobytes()
    assert "both an input" in shell.run("stoker", "tokenize", "a.txt", "-o", "a.txt", code=2).stderr
    assert "`c.txt`" in shell.run("stoker", "tokenize", "a.txt", "c.txt", "-o", "x", code=2).stderr


def test_links_are_followed_and_an_open_descriptor_is_added_to(shell):
    Path("a.txt").write_text("Hello")
    Path("descriptor").symlink_to("/proc/self/fd/1")
    Path("dangling").symlink_to("later.bin")
    shell.run("sh", "-c", "for n in 1 2; do stoker tokenize a.txt -o descriptor; done > all.bin")
    shell.run("stoker", "tokenize", "a.txt", "-o", "dangling")
    assert np.fromfile("all.bin", "<u2").tolist() == [15496, text.EOT] * 2
    assert np.fromfile("later.bin", "<u2").tolist() == [15496, text.EOT]
    assert Path("descriptor").is_symlink() and Path("dangling").is_symlink()
    assert "a directory" in shell.run("stoker", "tokenize", "a.txt", "-o", "new/", code=2).stderr


def test_a_killed_command_leaves_no_file(shell):
    Path("out").mkdir()
    command = shell.start("stoker", "tokenize", "-", "-o", "out/train.bin")
    # More than a pipe holds, so the command has begun when this returns.
    command.stdin.write("word " * 1_000_000)
    command.stdin.flush()
    command.kill()
    command.wait()
    assert not list(Path("out").iterdir())
