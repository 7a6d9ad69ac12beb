"""Sync and originals, against an S3 server of the test's own, on a loopback port."""

import os
import re

import pytest

from knowgate.operations.erasure import tenant_erase
from knowgate.operations.verify.originals import check_originals
from knowledge.models import Version
from tests.ingest.share import ACCESS, Share


@pytest.fixture
def s3(monkeypatch, settings):
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    # Nothing of the machine's own AWS setup may be used, nor looked for.
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    settings.SYNC_ROOTS = ["s3://company/docs"]
    yield boto3.Session().resource("s3").create_bucket(Bucket="company")
    server.stop()


def test_prefix_is_kept_in_step(world, library, reader, s3):
    def put(contents):
        for key, content in contents.items():
            s3.put_object(Key=key, Body=content.encode())

    put(
        {
            "docs/请假 a+b.txt": "Rules of leave.",
            "docs/vpn.txt": "Rules of the VPN.",
            "docs/old.txt": "Old rules.",
        }
    )
    put({"docs/hr/": "", "docs/hr/pay.txt": "Rules of pay.", f"docs/hr/{ACCESS}": "grants: [{role: admin}]"})
    put({"docs-private/plan.txt": "Rules of the merger."})
    world.admin.post("/sources", 403, location="s3://company/docs-private", collection=library)

    source = Share(world, library, "s3://company/docs/")
    assert set(reader.titles("rules")) == {"请假 a+b", "vpn", "old"}
    assert source.sync() == {"unchanged": 4}

    put({"docs/请假 a+b.txt": "Rules of long leave.", "docs/hr/vpn.txt": "Rules of the VPN."})
    for key in ("docs/vpn.txt", "docs/old.txt"):
        s3.Object(key).delete()
    assert source.sync() == {"changed": 1, "moved": 1, "removed": 1, "unchanged": 1}
    assert [result["text"] for result in reader.search("rules")] == ["Rules of long leave."]

    s3.objects.delete()
    assert source.sync() == "source_empty"
    s3.delete()
    assert source.sync() == "source_unavailable"
    assert reader.titles("rules") == ["请假 a+b"]


def test_erasure_leaves_no_version_in_a_versioned_bucket(world, library, s3, settings):
    def kept():
        return {version.object_key for version in s3.object_versions.all()}

    s3.Versioning().enable()
    storage = {"BACKEND": "knowledge.bucket.BucketStorage", "OPTIONS": {"bucket_name": s3.name}}
    settings.STORAGES = {**settings.STORAGES, "default": storage}
    plan, _ = (
        world.admin.upload(name, name.encode(), collection=library) for name in ("plan.txt", "menu.txt")
    )
    erased, stays = (Version.objects.get(filename=name).file for name in ("plan.txt", "menu.txt"))
    for key in (erased, f"{erased}-neighbour"):
        s3.put_object(Key=key, Body=b"Written again, as by a restore.")

    world.admin.delete(f"/documents/{plan['id']}")
    world.settle()
    assert kept() == {stays, f"{erased}-neighbour"}

    # A plain delete, as 0.1.0 made them. The second is an accident, and its version is the only copy.
    for key in (f"{erased}-neighbour", stays):
        s3.Object(key).delete()
    [repair] = [problem.repair for problem in check_originals(world.tenant.id).problems if problem.repair]
    repair()
    assert kept() == {stays}

    tenant_erase(world.tenant.id)
    world.settle()
    assert kept() == set()


def test_a_store_that_refuses_checksums_takes_originals_and_syncs(
    world, library, reader, s3, settings, monkeypatch
):
    from moto.s3.responses import S3Response

    def refusing(self, request, *arguments):
        if re.search("x-amz-(sdk-)?checksum|x-amz-trailer", str(request.headers), re.IGNORECASE):
            return 400, {}, "<Error><Code>InvalidArgument</Code></Error>"
        return answer(self, request, *arguments)

    s3.put_object(Key="docs/vpn.txt", Body=b"Rules of the VPN.")
    answer = S3Response._key_response
    monkeypatch.setattr(S3Response, "_key_response", refusing)
    with pytest.raises(Exception, match="InvalidArgument"):
        s3.put_object(Key="with-the-defaults", Body=b"Refused.")
    storage = {"BACKEND": "knowledge.bucket.BucketStorage", "OPTIONS": {"bucket_name": s3.name}}
    settings.STORAGES = {**settings.STORAGES, "default": storage}

    Share(world, library, "s3://company/docs/")

    assert reader.titles("rules") == ["vpn"]
