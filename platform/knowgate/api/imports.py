from django.core.files.uploadedfile import UploadedFile
from pydantic import Field
from rest_framework.decorators import action

from accounts.inputs import Input, Reference
from knowgate.api.base import Resource, operation
from knowgate.api.hooks import Request
from knowledge.documents.inputs import Encoding
from knowledge.imports.archives.importing import ArchiveImport, ArchiveResult, archive_import
from knowledge.imports.faqs import faqs_import
from knowledge.imports.records import ImportResult
from knowledge.imports.users import users_import


class UserImport(Input):
    dry_run: bool = Field(False, description="Check every row, and change nothing.")
    encoding: Encoding = Field("", description="Of a CSV file that is not Unicode, such as gbk.")


class FaqImport(UserImport):
    collection: Reference


class Imports(Resource):
    tag = "Imports"

    @action(["post"], detail=False)
    @operation("import_users", "manage")
    def users(self, request: Request, form: UserImport, file: UploadedFile) -> ImportResult:
        """Users and their roles from a CSV or XLSX file. With a bad row, none; a repeat changes nothing."""
        return users_import(actor=request.actor, file=file, filename=str(file.name), **dict(form))

    @action(["post"], detail=False)
    @operation("import_faqs", "write")
    def faqs(self, request: Request, form: FaqImport, file: UploadedFile) -> ImportResult:
        """Questions and answers from a CSV or XLSX file. With a bad row, none; a repeat changes nothing."""
        return faqs_import(actor=request.actor, file=file, filename=str(file.name), **dict(form))

    @action(["post"], detail=False)
    @operation("import_archive", "write")
    def archive(self, request: Request, form: ArchiveImport, file: UploadedFile) -> ArchiveResult:
        """A document for each file of a ZIP archive, such as a wiki's export. Poll each one's `status`."""
        return archive_import(actor=request.actor, data=form, upload=file)
