import bz2
import io
import random
from itertools import pairwise

import pytest

from qgcore.counters import Counters
from qgcore.storage import files
from qgcore.wiki.articles import read_paragraphs
from qgcore.wiki.dump import bz2_blocks
from qgcore.wiki.dump.bz2_blocks import BLOCK_MARK, END_MARK, from_block
from qgcore.wiki.dump.splits import plan_splits
from qgcore.wiki.errors import BrokenBytes, DamagedDump


def bits_of(data):
    return f"{int.from_bytes(data):0{8 * len(data)}b}"


def one_stream(parts):
    """A stream with a block for each part. bzip2 itself ends a block only after 100 kB."""
    bits, crc = bits_of(b"BZh9"), 0
    for part in parts:
        alone = bits_of(bz2.compress(part))
        bits += alone[32 : alone.rindex(f"{END_MARK:048b}")]
        crc = ((crc << 1 | crc >> 31) ^ int(alone[80:112], 2)) & 0xFFFFFFFF
    bits += f"{END_MARK:048b}{crc:032b}"
    bits += "0" * (-len(bits) % 8)
    return int(bits, 2).to_bytes(len(bits) // 8)


def spelling(mark):
    """Letters that put the mark in their block: it opens with a bitmap of the bytes that it uses, here 0x80 to 0xAF."""
    return b"".join(bytes([0xD0, 0x80 + at]) for at, bit in enumerate(f"{mark:048b}") if bit == "1").decode()


def cut(data, count, rng):
    return [data[a:b] for a, b in pairwise([0, *sorted(rng.sample(range(1, len(data)), count - 1)), len(data)])]


@pytest.mark.parametrize("seed", range(12))
def test_any_ranges_of_any_blocks_give_the_paragraphs_of_a_straight_read(read, write_dump, articles, monkeypatch, seed):
    rng, mark = random.Random(seed), [BLOCK_MARK, END_MARK][seed % 2]
    monkeypatch.setattr(bz2_blocks, "_READ_BYTES", rng.choice([5, 61, 1000, 1 << 16]))
    monkeypatch.setattr("qgcore.wiki.dump.splits.find_stream", lambda *_: 1 if seed % 3 == 0 else None)  # by streams?
    plain = write_dump({title: f"{text} {spelling(mark)}." for title, text in list(articles.items())[:15]})
    blocks = cut(plain.read_bytes(), rng.randint(3, 15), rng)
    packed = b"".join(map(one_stream, cut(blocks, max(1, seed % 4), rng)))
    assert bz2.decompress(packed) == plain.read_bytes()
    real_marks = len(blocks) if mark == BLOCK_MARK else packed.count(b"BZh9")
    assert bits_of(packed).count(f"{mark:048b}") > real_marks

    (dump := plain.with_suffix(".bz2")).write_bytes(packed)
    paragraphs, counters = read(plain)
    assert len(paragraphs) == 30
    for split_bytes in (rng.randint(100, 300), rng.randint(300, len(packed) // 2), len(packed)):
        found, counted = read(dump, split_bytes)
        assert (found, counted.counts) == (paragraphs, counters.counts)


def test_a_range_that_begins_just_before_a_chance_mark_starts_at_the_next_real_one():
    parts = [f"{number} {spelling(BLOCK_MARK)}".encode() for number in range(3)]
    packed = one_stream(parts)
    assert bits_of(packed).count(f"{BLOCK_MARK:048b}") == 6
    offsets = [piece.block_offset for piece in from_block(io.BytesIO(packed), 0, None)]
    for start in [offset + step for offset in offsets for step in (-1, 0, 1, 2)]:
        wanted = [(part, offset) for part, offset in zip(parts, offsets, strict=True) if offset >= start]
        assert [piece[:2] for piece in from_block(io.BytesIO(packed), start, None)] == wanted


@pytest.mark.parametrize("place", ["disk", "s3_bucket", "gcs_bucket"])
def test_one_stream_as_bzip2_writes_it_is_shared_among_splits(read, write_dump, articles, request, place):
    plain = write_dump({f"{title} {copy}": text for copy in range(20) for title, text in articles.items()})
    url = f"{plain.parent if place == 'disk' else request.getfixturevalue(place)}/export.xml.bz2"
    files.write_bytes(url, packed := bz2.compress(plain.read_bytes(), 1))
    shares = [list(read_paragraphs(split, Counters())) for split in plan_splits(url, len(packed) // 3 + 1)]
    assert len(shares) == 3
    assert all(shares)
    assert [paragraph for share in shares for paragraph in share] == read(plain)[0]


@pytest.mark.parametrize("split_bytes", [300, 1 << 20])
def test_no_damage_to_one_stream_passes_unnoticed(read, write_dump, articles, split_bytes):
    rng, plain = random.Random(split_bytes), write_dump(dict(list(articles.items())[:12]))
    packed, dump = one_stream(cut(plain.read_bytes(), 8, rng)), plain.with_suffix(".bz2")
    second = list(from_block(io.BytesIO(packed), 0, None))[1][1]
    for at in [second + 7, *rng.sample(range(second + 7, len(packed) - 20), 8)]:
        for damaged in (packed[:at], packed[:at] + bytes(9) + packed[at + 9 :], packed[:at] + packed[at + 9 :]):
            dump.write_bytes(damaged)
            with pytest.raises(DamagedDump, match=r"cut short|corrupt at byte"):
                read(dump, split_bytes)


@pytest.mark.parametrize("ending", [b"junk after the stream", bytes(100), b"BZh9"])
def test_what_follows_the_last_stream_is_damage(ending):
    with pytest.raises(BrokenBytes):
        list(from_block(io.BytesIO(bz2.compress(b"text") + ending), 0, None))


def test_a_whole_stream_is_checked_against_its_own_crc():
    packed = bytearray(one_stream([b"one", b"two"]))
    packed[-2] ^= 1
    with pytest.raises(BrokenBytes, match="corrupt"):
        list(from_block(io.BytesIO(packed), 0, None))
