# SPDX-License-Identifier: MIT
"""Files from Hugging Face, through its own client and cache."""

from pathlib import Path

from huggingface_hub import hf_hub_download


class HubError(Exception):
    pass


def download(repository: str, filename: str) -> Path:
    try:
        return Path(hf_hub_download(repository, filename))
    except Exception as error:  # Each release of the client has its own HTTP library's errors.
        cause = str(error).partition("\n")[0]
        raise HubError(f"cannot get {repository} from Hugging Face: {cause}") from error
