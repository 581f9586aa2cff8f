"""The sizes of image that can be marked and read."""

from ..errors import ImageError, ImageTooLargeError, ImageTooSmallError

MIN_SIDE = 128  # to mark
MIN_READ_SIDE = 32  # to read: crops and thumbnails are smaller than what was marked
MAX_PIXELS = 150_000_000
MAX_ASPECT = 64  # a longer strip would have a canvas under 32 cells high


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ImageTooLargeError(f"A {width}x{height} image is past the limit of {MAX_PIXELS // 10**6} megapixels.")


def check_markable(width: int, height: int) -> None:
    check_pixels(width, height)
    if min(width, height) < MIN_SIDE:
        raise ImageTooSmallError(
            f"A {width}x{height} image is too small to mark: the shorter side needs {MIN_SIDE} pixels."
        )
    if max(width, height) > MAX_ASPECT * min(width, height):
        raise ImageError(f"A {width}x{height} image is too narrow to mark: the limit is {MAX_ASPECT} to 1.")


def is_readable(width: int, height: int) -> bool:
    """Whether an image could hold a readable mark. One that cannot decodes as unmarked."""
    return min(width, height) >= MIN_READ_SIDE and max(width, height) <= 2 * MAX_ASPECT * min(width, height)
