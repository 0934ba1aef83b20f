import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentnave.adapters.posix.keeper import frames

KINDS = st.sampled_from([frames.STDOUT, frames.STDERR, frames.HEARTBEAT, frames.EXIT])


@given(st.lists(st.tuples(KINDS, st.binary(max_size=300))), st.integers(1, 400))
def test_frames_survive_any_split(sent, size):
    stream = b"".join(frames.encode(*frame) for frame in sent)
    decoder = frames.Decoder()

    pieces = (stream[start : start + size] for start in range(0, len(stream), size))

    assert [frame for piece in pieces for frame in decoder.feed(piece)] == sent


@pytest.mark.parametrize("stream", [b"Welcome!", b"output", b"o\0\0\0\1a\r\n"])
def test_other_text_is_not_taken_for_frames(stream):
    with pytest.raises(ValueError, match="not a frame"):
        frames.Decoder().feed(stream)
