"""What a Space must install, and the licence, from this package's own metadata."""

from importlib.metadata import distributions, requires

from packaging.requirements import Requirement
from packaging.version import Version

DISTRIBUTION = "filmcam-hf"


def requirements(*extras: str) -> list[Requirement]:
    """The package's dependencies with these extras, without the package itself."""
    wanted = {}
    for requirement in map(Requirement, requires(DISTRIBUTION) or ()):
        marker, requirement.marker = requirement.marker, None
        if marker is None or any(marker.evaluate({"extra": extra}) for extra in extras):
            wanted[str(requirement)] = requirement
    return [wanted[line] for line in sorted(wanted)]


def licence_text() -> str:
    """From the installed package. A checkout's own ``.egg-info`` can come first on the path, and has none."""
    return next(text for found in distributions(name=DISTRIBUTION) if (text := found.read_text("licenses/LICENSE")))


def gradio_version() -> str:
    """The oldest release that the demo supports, in the three parts that a Space's card needs."""
    gradio = next(requirement for requirement in requirements("demo") if requirement.name == "gradio")
    oldest = Version(next(bound.version for bound in gradio.specifier if bound.operator == ">="))
    return f"{oldest.major}.{oldest.minor}.{oldest.micro}"
