from urllib.parse import urlencode


def from_preset(admin, kind, where, client_id, **typed):
    """As an admin would: choose a preset, change some fields, and save."""
    admin.submit(
        f"/admin/sign-on?{urlencode({'preset': kind, 'where': where, 'application': client_id})}", **typed
    )


def signed_in_as(client):
    response = client.get("/account")
    actor = response.wsgi_request.actor if response.status_code == 200 else None
    return actor and (str(actor.user_id), actor.role_names)
