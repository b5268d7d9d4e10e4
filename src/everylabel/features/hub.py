"""Gets files from Hugging Face, and says what to do where that fails. A cached file needs no network."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from everylabel.common.messages import InputError

HUB = "hf-hub:"


def hub_file(model: str, file: str, cache: Path | None, remedy: str, beside: Sequence[str] = ()) -> Path:
    """`model` is owner/name, optionally with @revision. `remedy` is for a repository that lacks the file.

    Files that fit the patterns `beside` are downloaded first, so that having this file means having those.
    """
    if cached := cached_file(model, file, cache):
        return cached
    from huggingface_hub import hf_hub_download, snapshot_download

    repository, _, revision = model.partition("@")
    with _explaining_failure(repository, file, remedy):
        if beside:
            snapshot_download(repository, revision=revision or None, cache_dir=cache, allow_patterns=list(beside))
        return Path(hf_hub_download(repository, file, revision=revision or None, cache_dir=cache))


def cached_file(model: str, file: str, cache: Path | None) -> Path | None:
    """The file in `cache`, or else in Hugging Face's own cache, if either has it."""
    from huggingface_hub import try_to_load_from_cache

    repository, _, revision = model.partition("@")
    with _explaining_failure(repository, file, ""):
        found = (try_to_load_from_cache(repository, file, folder, revision or None) for folder in (cache, None))
        return next((Path(path) for path in found if isinstance(path, str)), None)


@contextmanager
def _explaining_failure(repository: str, file: str, remedy: str) -> Iterator[None]:
    """The hub's own messages are never shown, since they are long and may quote a request."""
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError:
        raise InputError(
            f"{repository} is a gated model. Accept its terms at https://huggingface.co/{repository}, wait until its "
            "owners have let you in, and log in on this machine with `hf auth login` or by setting HF_TOKEN."
        ) from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise InputError(
            f'Hugging Face has no model "{repository}" that you may see. Check the name. For a private model, log in '
            "with `hf auth login` or by setting HF_TOKEN."
        ) from None
    except errors.RevisionNotFoundError:
        raise InputError(f"{repository} has no such revision. Check what follows the @ in its name.") from None
    except Exception as error:  # the hub's errors share no base class
        is_offline = isinstance(error, errors.LocalEntryNotFoundError)
        if isinstance(error, errors.EntryNotFoundError) and not is_offline:
            raise InputError(f"{repository} has no {file}. {remedy}") from None
        raise InputError(
            f"{file} of {repository} could not be downloaded from Hugging Face ({type(error).__name__}). Run this once "
            "with a network, or give the path of .safetensors weights that are on this machine."
        ) from None
