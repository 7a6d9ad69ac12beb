"""Several S3-compatible stores refuse the checksums that boto3 adds by default, or store them as content."""

import os
from typing import Any


def checksum_config() -> Any:
    """Only those that a call requires, unless boto3's own variables say otherwise."""
    from botocore.config import Config

    names = ("request_checksum_calculation", "response_checksum_validation")
    return Config(**{name: os.environ.get(f"AWS_{name.upper()}", "when_required") for name in names})
