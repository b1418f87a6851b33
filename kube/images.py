"""Container image references."""


def qualified(image: str) -> str:
    """`image` with the registry that a container runtime would assume."""
    first, slash, _ = image.partition("/")
    if not slash:
        return f"docker.io/library/{image}"
    return image if "." in first or ":" in first or first == "localhost" else f"docker.io/{image}"


def repository(image: str) -> str:
    """`image` without its tag and digest."""
    folder, _, name = qualified(image).partition("@")[0].rpartition("/")
    return f"{folder}/{name.partition(':')[0]}"


def mirrored(image: str, mirror: str | None) -> str:
    """Where `mirror` keeps `image`. The first registry stays in the path, so names cannot collide."""
    if not mirror or image.startswith(f"{mirror}/"):
        return image
    registry, _, path = qualified(image).partition("/")
    return f"{mirror}/{registry.replace(':', '-')}/{path}"
