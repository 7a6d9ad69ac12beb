"""A prefix in an S3 bucket. Credentials, region and endpoint come from the usual AWS_* variables and files."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO
from urllib.parse import quote

from accounts.remote import library
from knowledge.s3_checksums import checksum_config
from knowledge.sync.connectors.protocol import (
    Connector,
    Cursor,
    Item,
    Listing,
    StoreError,
    Target,
    write_stream,
)

PAGE_SIZE = 1000


class S3Connector(Connector):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        boto3 = library("boto3", "servers")
        self.bucket, _, prefix = target.location.removeprefix("s3://").partition("/")
        self.prefix = f"{prefix}/" if prefix else ""
        with _s3_errors():
            self.client = boto3.Session().client("s3", config=checksum_config())

    def pages(self, cursor: Cursor) -> Iterator[Listing]:
        while (start := cursor.place.get("from", {})) is not None:
            with _s3_errors():
                reply = self.client.list_objects_v2(
                    Bucket=self.bucket, Prefix=self.prefix, MaxKeys=PAGE_SIZE, **start
                )
            page = Listing()
            for found in reply.get("Contents", ()):
                path, url = (
                    found["Key"].removeprefix(self.prefix),
                    f"s3://{self.bucket}/{quote(found['Key'])}",
                )
                if path and not path.endswith("/"):  # Consoles make these to show an empty folder.
                    page.add(Item(path, path, found["Size"], f"{found['Size']}:{found['ETag']}", url))
            more = reply.get("IsTruncated")
            cursor.place["from"] = {"ContinuationToken": reply["NextContinuationToken"]} if more else None
            yield page

    def copy(self, item: Item, target: IO[bytes], limit: int) -> None:
        with _s3_errors():
            body = self.client.get_object(Bucket=self.bucket, Key=self.prefix + item.path)["Body"]
            with closing(body):
                write_stream(body, target, limit)


@contextmanager
def _s3_errors() -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise StoreError(f"S3: {error}") from error
