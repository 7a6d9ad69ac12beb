"""A real SMTP server on a loopback port."""

import re
import socket
from contextlib import contextmanager
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller


class Mailbox:
    def __init__(self):
        self.mails, self.refused = [], set()

    async def handle_DATA(self, server, session, envelope):
        if self.refused.intersection(envelope.rcpt_tos):
            return "550 No such mailbox"
        self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def of(self, address):
        return [f"{mail['Subject']}\n{mail.get_content()}" for mail in self.mails if mail["To"] == address]

    def link_for(self, address):
        return re.search(r"/password/\S+", self.of(address)[-1])[0]


@contextmanager
def receiving(settings):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    controller = Controller(
        mailbox := Mailbox(), hostname="127.0.0.1", port=port, server_hostname="localhost"
    )
    controller.start()
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.SMTP_URL, settings.EMAIL_HOST, settings.EMAIL_PORT = (
        f"smtp://127.0.0.1:{port}",
        "127.0.0.1",
        port,
    )
    try:
        yield mailbox
    finally:
        controller.stop()
