from uuid import UUID

from rest_framework.decorators import action

from accounts.identity import linking
from accounts.identity.linking import PrincipalView, principal_view
from knowgate.api.base import Resource, operation
from knowgate.api.hooks import Request
from knowgate.api.paging import ByRowNumber, Page, Paging
from knowledge.sync import connections
from knowledge.sync.connections import ConnectionTest, ConnectionView, connection_get, connection_view


class Connections(Resource):
    tag = "Connections"
    lookup_url_kwarg = "connection_id"

    @operation("list_connections", "manage")
    def list(self, request: Request, query: Paging) -> Page[ConnectionView]:
        rows = self.paginate_queryset(connections.connection_list(actor=request.actor))
        return self.page(connections.connection_views(rows))

    @operation("read_connection", "manage")
    def retrieve(self, request: Request, connection_id: UUID) -> ConnectionView:
        return connection_view(connection_get(actor=request.actor, reference=connection_id))

    @operation("create_connection", "manage", status=201, replay=retrieve, slow=True)
    def create(self, request: Request, body: connections.NewConnection) -> ConnectionView:
        """Its hosts must be allowed by KNOWGATE_OUTBOUND_HOSTS. A reading of its accounts is queued."""
        return connection_view(connections.connection_create(actor=request.actor, data=body))

    @operation("update_connection", "manage")
    def partial_update(
        self, request: Request, connection_id: UUID, body: connections.ConnectionChanges
    ) -> ConnectionView:
        """With a new address, the secrets have to be given again."""
        return connection_view(
            connections.connection_update(actor=request.actor, connection_id=connection_id, changes=body)
        )

    @operation("delete_connection", "manage", status=204)
    def destroy(self, request: Request, connection_id: UUID) -> None:
        connections.connection_delete(actor=request.actor, connection_id=connection_id)

    @action(["post"], detail=True)
    @operation("test_connection", "manage")
    def test(self, request: Request, connection_id: UUID) -> ConnectionTest:
        return connections.connection_test(actor=request.actor, connection_id=connection_id)

    @action(["post"], detail=True)
    @operation("refresh_connection", "manage", status=202)
    def refresh(self, request: Request, connection_id: UUID) -> ConnectionView:
        """Queues a reading of its accounts and groups."""
        return connection_view(
            connections.connection_refresh(actor=request.actor, connection_id=connection_id)
        )


class PrincipalQuery(Paging, linking.PrincipalFilters):
    pass


class Principals(Resource):
    tag = "Connections"
    lookup_url_kwarg = "principal_id"
    pagination_class = ByRowNumber

    @operation("list_principals", "manage")
    def list(self, request: Request, connection_id: UUID, query: PrincipalQuery) -> Page[PrincipalView]:
        """Its accounts and groups. A file share has those of its directory."""
        connection = connection_get(actor=request.actor, reference=connection_id)
        rows = linking.principal_list(actor=request.actor, connection=connection, filters=query)
        return self.page(linking.principal_views(self.paginate_queryset(rows)))

    @operation("update_principal", "manage")
    def partial_update(
        self, request: Request, connection_id: UUID, principal_id: UUID, body: linking.PrincipalChanges
    ) -> PrincipalView:
        """Links an account to a user, or maps a directory's group to roles."""
        connection = connection_get(actor=request.actor, reference=connection_id)
        return principal_view(
            linking.principal_update(
                actor=request.actor, connection=connection, principal_id=principal_id, changes=body
            )
        )
