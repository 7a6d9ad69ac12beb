from accounts.models import Tenant
from knowledge.graph.sql import SqlGraph
from knowledge.models import AccessSet, Collection, Document


class SqlGraphWithRows(SqlGraph):
    """The SQL graph learns a document's tenant from its row, which in the product always exists."""

    def replace(self, tenant, documents):
        owner = Tenant.objects.get_or_create(id=tenant, slug=tenant.hex)[0]
        shared = {
            "tenant": owner,
            "collection": Collection.objects.get_or_create(tenant=owner)[0],
            "access_set": AccessSet.objects.get_or_create(tenant=owner, key=tenant.hex)[0],
        }
        rows = [Document(id=document.id, sensitivity=0, **shared) for document in documents]
        Document.objects.bulk_create(rows, ignore_conflicts=True)
        super().replace(tenant, documents)
