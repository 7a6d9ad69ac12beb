"""Originals in S3. Only an installation with a bucket imports this, and the libraries behind it."""

from collections.abc import Iterator
from typing import Any

from botocore.exceptions import ClientError
from storages.backends.s3 import S3Storage
from storages.utils import clean_name

from knowledge.s3_checksums import checksum_config


class BucketStorage(S3Storage):
    """Deleting leaves nothing. In a versioned bucket a plain delete only puts a marker on top."""

    client_config: Any

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.client_config = self.client_config.merge(checksum_config())

    def delete(self, name: str) -> None:
        key = self._normalize_name(clean_name(name))
        try:
            deleted = self.bucket.Object(key).delete()
        except ClientError as error:
            if error.response["Error"]["Code"] == "NoSuchKey":
                return
            raise
        # Only a versioned bucket says so, and only that one needs the rights to list and delete versions.
        if deleted.get("DeleteMarker") or deleted.get("VersionId"):
            versions = [
                each for each in self.bucket.object_versions.filter(Prefix=key) if each.object_key == key
            ]
            # Oldest first: without its marker, a version that cannot be deleted would be served again.
            for version in sorted(versions, key=lambda each: each.is_latest):
                version.delete()

    def hidden_names(self, folder: str) -> Iterator[str]:
        """Files under a delete marker, as a plain delete leaves them."""
        pages = self.bucket.meta.client.get_paginator("list_object_versions")
        try:
            for page in pages.paginate(Bucket=self.bucket_name, Prefix=f"{folder}/"):
                yield from (marker["Key"] for marker in page.get("DeleteMarkers", ()) if marker["IsLatest"])
        except ClientError as error:
            # A bucket without versions need not allow this. One that has them fails at `delete`.
            if error.response["Error"]["Code"] not in ("AccessDenied", "NotImplemented"):
                raise
