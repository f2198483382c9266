"""One intra frame of real HEVC, 8-bit 4:2:0, at a constant QP."""

from collections.abc import Sequence
from fractions import Fraction

import av

from cisod_jax.errors import InputError
from cisod_jax.images import Photo

# Without ipratio=1, x265 codes an intra frame 3 below the QP it was asked for. info=0 drops its banner from the
# bitstream. Callers encode many pictures at once, so each encoder keeps to one thread.
_PARAMETERS = "ipratio=1:info=0:log-level=none:pools=none:frame-threads=1"
_PRESET = "medium"
ENCODER = f"x265 in PyAV {av.__version__}, preset {_PRESET}, one intra frame, 8-bit 4:2:0, constant QP"


def check_settings(qps: Sequence[int], size: int) -> None:
    if not all(isinstance(qp, int) and 0 <= qp <= 51 for qp in qps) or len(set(qps)) < len(qps):
        raise InputError(f"QPs are different whole numbers from 0 to 51, not {','.join(map(str, qps))}")
    if qps and (size % 2 or size < 64):
        raise InputError(f"HEVC needs an even size of at least 64, not {size}")


def encode(photo: Photo, qp: int) -> bytes:
    encoder = av.VideoCodecContext.create("libx265", "w")
    encoder.height, encoder.width = photo.shape[:2]
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuv420p", Fraction(1, 25), 1
    encoder.options = {"preset": _PRESET, "x265-params": f"qp={qp}:{_PARAMETERS}"}
    frame = av.VideoFrame.from_ndarray(photo, format="rgb24").reformat(format="yuv420p")
    return b"".join(bytes(packet) for packet in (*encoder.encode(frame), *encoder.encode(None)))


def decode(bitstream: bytes) -> Photo:
    decoder = av.VideoCodecContext.create("hevc", "r")
    decoder.thread_count = 1
    (frame,) = *decoder.decode(av.Packet(bitstream)), *decoder.decode(None)
    return frame.to_ndarray(format="rgb24")
