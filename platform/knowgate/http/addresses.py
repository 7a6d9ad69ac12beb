"""Addresses that both pages and commands show."""

from django.conf import settings
from django.urls import reverse

from accounts.models import Tenant


def sign_in_address(slug: str) -> str:
    return f"{settings.PUBLIC_URL}{reverse('sign_in', args=[slug])}"


def mcp_address(slug: str) -> str:
    is_alone = not Tenant.objects.filter(listed=True).exclude(slug=slug).exists()
    return f"{settings.PUBLIC_URL}/mcp" + ("" if is_alone else f"/{slug}")
