"""The sample's files agree with its manifest, and masking finds exactly the values planted in them."""

import re
from pathlib import Path

import yaml
from stdnum import luhn

from knowledge.sensitivity.masking import find_sensitive, mask

SAMPLE = Path(__file__).parents[2] / "platform" / "knowgate" / "sample"
TENANTS = yaml.safe_load((SAMPLE / "company.yaml").read_text(encoding="utf-8"))["tenants"]


def texts_of(tenant):
    return {
        each["external_id"]: (SAMPLE / each["file"]).read_text(encoding="utf-8")
        for each in tenant["documents"]
    }


def test_every_file_is_listed_once():
    for tenant in TENANTS:
        files = [path for path in (SAMPLE / tenant["slug"]).rglob("*.*") if path.is_file()]
        assert sorted(SAMPLE / each["file"] for each in tenant["documents"]) == sorted(files)


def test_cross_references_lead_somewhere():
    for tenant in TENANTS:
        texts = texts_of(tenant)
        everything = "\n".join(texts.values())
        titles = {each["title"].partition("（")[0] for each in tenant["documents"]}
        assert set(re.findall(r"[A-Z]{2,3}(?:-[A-Z]+)?(?:-[0-9]+)+", everything)) <= set(texts)
        assert set(re.findall("《(.+?)》", everything)) <= titles


def test_only_the_planted_values_are_found():
    found = {
        name: [each.kind for each in find_sensitive(text)] for name, text in texts_of(TENANTS[0]).items()
    }
    assert {name: kinds for name, kinds in found.items() if kinds} == {
        "about": ["EMAIL"],
        "contacts": ["EMAIL", "PHONE"] * 5,
        "HR-2026-014": ["ID_NUMBER"],
        "transfer-form-lin-wei": ["ID_NUMBER", "BANK_CARD"],
        "PAY-2026-0312": ["BANK_CARD", "ID_NUMBER"],
        "suppliers": ["IBAN", "IBAN", "BANK_CARD"],
        "RUN-004": ["CREDENTIAL"],
    }


def test_order_numbers_that_pass_luhn_stay_readable():
    orders = re.findall("[0-9]{16}", mask(texts_of(TENANTS[0])["PAY-2026-0312"]))
    assert [luhn.is_valid(order) for order in orders] == [True] * 3
