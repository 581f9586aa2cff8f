"""Every error that this package raises on purpose."""


class FilmCamError(Exception):
    """Base class of this package's errors."""


class InvalidKeyError(FilmCamError, ValueError):
    """A key is missing, damaged or of the wrong type, or its file cannot be read or written."""


class PayloadError(FilmCamError, ValueError):
    """A payload is too long or of a type that cannot be carried."""


class OptionError(FilmCamError, ValueError):
    """An argument has a value that is not among its choices."""


class ImageError(FilmCamError, ValueError):
    """An image has a shape, type or range that cannot be used."""


class ImageTooSmallError(ImageError):
    """An image has too few pixels to carry the mark."""


class ImageTooLargeError(ImageError):
    """An image is past the limit on pixels."""


class CheckpointError(FilmCamError, ValueError):
    """A checkpoint is missing, incomplete or unfit for the job."""


class EmbeddingError(FilmCamError):
    """The payload could not be made to read back from this image."""


class MarkNotFoundError(FilmCamError):
    """The image holds no verified mark under this key."""


class RemovalError(FilmCamError):
    """The mark was found, but some of it would have stayed detectable."""


class TrainingError(FilmCamError):
    """A training run cannot start or resume."""
