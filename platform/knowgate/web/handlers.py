"""The jobs that send mail."""

from datetime import timedelta

from accounts.password_links import MAIL_JOB
from jobs.registry import handler, periodic
from knowgate.web import mail

handler(MAIL_JOB, max_attempts=8, on_give_up=mail.password_link_not_sent)(mail.password_link_send)
periodic("web.attention_mail", every=timedelta(hours=1))(mail.attention_send)
