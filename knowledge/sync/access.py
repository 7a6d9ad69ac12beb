"""Access files: who may read what lies in a folder and below it."""

import hashlib
import io
import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import yaml
from pydantic import ValidationError

from accounts.actor import Actor
from accounts.errors import Invalid, ServiceError
from accounts.inputs import Input, invalid_from
from accounts.levels import Label, Sensitivity
from knowledge.access.grants import Grant, GrantList, resolve_grants
from knowledge.ingest.parsing import ParseError
from knowledge.ingest.parsing.text import clean, decode
from knowledge.models import Need
from knowledge.sync.stores import Listing, Store, StoreError

MAX_ACCESS_FILE_BYTES = 64 * 1024
# Generous, because a misnamed access file would leave its folder open. Notepad adds .txt.
_NAME = re.compile(r"[._]?knowgate[-_.]access(\.ya?ml|\.json)?(\.txt)?", re.IGNORECASE)


class AccessFile(Input):
    sensitivity: Label | None = None
    grants: GrantList | None = None
    inherit_access: bool | None = None


@dataclass(frozen=True)
class FolderAccess:
    sensitivity: Sensitivity | None = None
    inherit_access: bool = True
    grants: tuple[Grant, ...] = ()
    grants_key: str = ""
    """Differs whenever the grants mean something else. Empty where no access file sets any."""
    broken_file: str = ""


def is_access_file(path: str) -> bool:
    return bool(_NAME.fullmatch(posixpath.basename(path)))


class AccessTree:
    """The nearest access file decides each field. One that is broken denies everything below it."""

    def __init__(self, actor: Actor, store: Store, listing: Listing) -> None:
        self.problems: dict[str, str] = {}
        self._actor, self._store, self._listing = actor, store, listing
        self._paths = defaultdict(list)
        for path in filter(is_access_file, [*listing.files, *listing.left_out, *listing.unlisted]):
            self._paths[posixpath.dirname(path)].append(path)
        self._folders: dict[str, FolderAccess] = {}
        for folder in sorted(self._paths):  # A parent sorts before its children.
            self._folders[folder] = self._read(self._paths[folder], self.of(self._paths[folder][0]))

    def of(self, path: str) -> FolderAccess:
        while path:
            path = path.rpartition("/")[0]
            if path in self._folders:
                return self._folders[path]
        return FolderAccess()

    def _read(self, paths: list[str], above: FolderAccess) -> FolderAccess:
        try:
            if len(paths) > 1:
                raise Invalid("The folder has more than one access file.")
            access = self._combine(above, parse_access_file(self._content(paths[0])))
        except (ServiceError, StoreError, ParseError) as error:
            self.problems |= dict.fromkeys(paths, str(error))
            return replace(
                self._granting(above, [], inherit=False), broken_file=above.broken_file or paths[0]
            )
        return above if above.broken_file else access

    def _content(self, path: str) -> bytes:
        if reason := self._listing.left_out.get(path) or self._listing.unlisted.get(path):
            raise Invalid(reason)
        content = io.BytesIO()
        self._store.copy(path, content, MAX_ACCESS_FILE_BYTES)
        if content.tell() > MAX_ACCESS_FILE_BYTES:
            raise Invalid(f"An access file may have at most {MAX_ACCESS_FILE_BYTES:,} bytes.")
        return content.getvalue()

    def _combine(self, access: FolderAccess, file: AccessFile) -> FolderAccess:
        if file.sensitivity:
            access = replace(access, sensitivity=Sensitivity.of(file.sensitivity))
        if file.grants is not None:
            return self._granting(access, file.grants, inherit=bool(file.inherit_access))
        if file.inherit_access is not None:
            return self._granting(access, list(access.grants), inherit=file.inherit_access)
        return access

    def _granting(self, access: FolderAccess, grants: list[Grant], *, inherit: bool) -> FolderAccess:
        if not inherit:  # Or the sync could not update the documents that it made.
            grants = [*grants, Grant(user=str(self._actor.user_id), permission=Need.MANAGE)]
        meaning = sorted(
            (str(who.id), str(need)) for who, need in resolve_grants(self._actor, grants).items()
        )
        key = hashlib.sha256(repr((inherit, meaning)).encode()).hexdigest()
        return replace(access, inherit_access=inherit, grants=tuple(grants), grants_key=key)


class _StrictLoader(yaml.BaseLoader):
    """Every value is text, so a role called `no` stays one. A key that is repeated would silently lose."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = {str(key).lower(): value for key, value in super().construct_mapping(node, deep).items()}
        if len(mapping) < len(node.value):
            raise yaml.MarkedYAMLError(problem="a key appears twice", problem_mark=node.start_mark)
        for key in ("sensitivity", "permission"):
            if isinstance(mapping.get(key), str):
                mapping[key] = mapping[key].lower()
        return mapping


def parse_access_file(content: bytes) -> AccessFile:
    text = clean(decode(content))
    try:
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text, _StrictLoader)):
            raise Invalid("An access file cannot use YAML aliases.")  # They can expand without bound.
        fields = yaml.load(text, _StrictLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = f" on line {mark.line + 1}: {getattr(error, 'problem', '')}" if mark else ""
        raise Invalid(f"It is not valid YAML{cause}.") from error
    if not fields or not isinstance(fields, dict):
        raise Invalid("It must set `grants`, `sensitivity` or `inherit_access`.")
    try:
        return AccessFile.model_validate(fields)
    except ValidationError as error:
        raise Invalid(f"{invalid_from(error).detail}.") from error
