"""Letting a newcomer sign in as the sample company's people."""

from collections.abc import Sequence

from accounts.models import User
from knowgate.web.signin.passwords import passwords_renew
from knowgate.web.signin.sessions import sign_in_address


def demo_sign_ins(slug: str, usernames: Sequence[str]) -> str:
    """Gives these people new passwords, and returns them as text under the address at which they work."""
    people = {user.username: user for user in User.objects.filter(tenant__slug=slug, username__in=usernames)}
    passwords = passwords_renew(people[name] for name in usernames if name in people)
    lines = [f"Sign in at {sign_in_address(slug)} with a password made for this run:"]
    for name, password in passwords.items():
        roles = people[name].groups.order_by("name").values_list("name", flat=True).distinct()
        lines.append(f"  {name:<10}{password:<16}{', '.join(roles)}")
    return "\n".join(lines)
