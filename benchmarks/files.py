"""Uploads sample files to a real server, and compares what it extracts with what each must yield.

    python -m benchmarks.files DIR [--ocr]

DIR holds the files and expected.json: a list of {"file", "contains", "lacks", "refusal"}. A refusal is null,
"password" or "no text layer". A search for each text that a file contains must find it, too.
"""

import argparse
import json
import os
import re
import sys
import time
import unicodedata
from pathlib import Path
from typing import Any

import httpx

from benchmarks.scratch_install import installation, new_admin
from benchmarks.throughput import serving

CODES = {"password": "password_protected", "no text layer": "no_text_layer", None: None}


def plain(text: str) -> str:
    return re.sub(r"[\s*\\]", "", unicodedata.normalize("NFKC", text))


def faults(api: httpx.Client, document_id: str, expected: dict[str, Any], ocr: bool) -> list[str]:
    while (document := api.get(f"/documents/{document_id}").json())["status"] not in ("ready", "failed"):
        time.sleep(0.5)
    code, wanted_code = (document["error"] or {}).get("code"), CODES[expected["refusal"]]
    if ocr and wanted_code == "no_text_layer":
        wanted_code = None
    if code or wanted_code:
        return [] if code == wanted_code else [f"ended with {code}, not {wanted_code}"]

    def is_found(query: str) -> bool:
        results = api.post("/search", json={"query": query}).json()["results"]
        return any(result["document"]["id"] == document_id for result in results)

    text = plain(api.get(f"/documents/{document_id}/text").json()["text"])
    return [
        *(f"misses {part!r}" for part in expected["contains"] if plain(part) not in text),
        *(f"holds {part!r}" for part in expected["lacks"] if plain(part) in text),
        *(f"is not found by {part!r}" for part in expected["contains"] if not is_found(part)),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--ocr", action="store_true", help="use Tesseract, and expect scans to be read")
    arguments = parser.parse_args()
    samples = json.loads((arguments.data / "expected.json").read_bytes())
    os.environ["KNOWGATE_LOG_LEVEL"] = "warning"
    if not arguments.ocr:
        os.environ["KNOWGATE_OCR_COMMAND"] = "not-installed"
    with installation(), serving(dict(os.environ), workers=1) as port:
        from accounts.keys import NewKey, key_create

        headers = {"Authorization": f"Bearer {key_create(actor=new_admin(), data=NewKey())[1]}"}
        api = httpx.Client(
            base_url=f"http://127.0.0.1:{port}/api/v1", headers=headers, timeout=120, trust_env=False
        )
        api.post("/collections", json={"name": "Samples"}).raise_for_status()
        ids = []
        for sample in samples:
            with (arguments.data / sample["file"]).open("rb") as file:
                response = api.post("/documents", data={"collection": "Samples"}, files={"file": file})
            ids.append(response.raise_for_status().json()["id"])
        right = 0
        for sample, document_id in zip(samples, ids, strict=True):
            found = faults(api, document_id, sample, arguments.ocr)
            print(f"{sample['file']}: {'; '.join(found) or 'right'}", flush=True)
            right += not found
    print(f"{right} of {len(samples)} are right.")
    return int(right < len(samples))


if __name__ == "__main__":
    sys.exit(main())
