"""SQuAD 1.1 from its authors' site, for a config that names no files of its own."""

from qgcore.errors import StoreError
from qgcore.storage import files, hub

SITE = "https://rajpurkar.github.io/SQuAD-explorer/dataset"
FILES = {  # by the key that each stands in for: its name and SHA-256
    "gold": ("train-v1.1.json", "3527663986b8295af4f7fcdff1ba1ff3f72d07d61a20f487cb238a6ef92fd955"),
    "test": ("dev-v1.1.json", "95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9"),
}


def squad_file(key: str) -> str:
    """Download the file that stands in for a config key, once, and return the path of the cached copy."""
    name, checksum = FILES[key]
    target = str(hub.cache_folder() / name)
    try:
        files.download(f"{SITE}/{name}", target, "sha256", checksum)
    except (FileNotFoundError, StoreError) as error:
        raise StoreError(f"SQuAD could not be downloaded ({error}); set reader.{key} to the path of {name}") from error
    return target
