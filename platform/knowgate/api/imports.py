from django.core.files.uploadedfile import UploadedFile
from pydantic import Field
from rest_framework.decorators import action

from accounts.inputs import Input, Reference
from accounts.password_links import MailLanguage
from knowgate.api.base import Resource, operation
from knowgate.api.hooks import Request
from knowledge.documents.inputs import Encoding
from knowledge.imports.archives.importing import ArchiveImport, ArchiveResult, archive_import
from knowledge.imports.faqs import faqs_import
from knowledge.imports.records import ImportResult
from knowledge.imports.users import UserImportResult, users_import


class TableImport(Input):
    dry_run: bool = Field(False, description="Check every row, and change nothing.")
    encoding: Encoding = Field("", description="Of a CSV file that is not Unicode, such as gbk.")


class UserImport(TableImport):
    reactivate: bool = Field(False, description="Let the file make deactivated users active again.")
    invite: bool = Field(False, description="Give a link to each person in it who has never signed in.")
    language: MailLanguage = Field("en", description="Of the invitations that go by mail.")


class FaqImport(TableImport):
    collection: Reference
    question_column: str = Field("", max_length=254, description="Its heading, if it is an unusual one.")
    answer_column: str = Field("", max_length=254)


class Imports(Resource):
    tag = "Imports"

    @action(["post"], detail=False)
    @operation("import_users", "manage")
    def users(self, request: Request, form: UserImport, file: UploadedFile) -> UserImportResult:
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
