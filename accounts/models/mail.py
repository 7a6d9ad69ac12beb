"""What is sent to people: links to set a password, and the list of what needs attention."""

from django.db import models

from accounts.models.identity import User


class PasswordLink(models.Model):
    """A person has one at most, so a new link ends the one before."""

    user = models.OneToOneField(User, models.CASCADE, primary_key=True, related_name="password_link")
    # Null if the person asked for it themselves.
    made_by = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    # Null until its mail is written: the secret is made then, so that no job holds it.
    digest = models.CharField(max_length=64, unique=True, null=True)
    # Of the password, address and sessions that the person had. A change to any of them ends the link.
    state = models.CharField(max_length=64)
    mail_failed = models.BooleanField(default=False)
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField()


class AttentionMail(models.Model):
    user = models.OneToOneField(User, models.CASCADE, primary_key=True, related_name="+")
    enabled = models.BooleanField(default=True)
    language = models.CharField(max_length=16, default="en")
    sent_at = models.DateTimeField(null=True)
    # Of the list that was last sent.
    digest = models.CharField(max_length=64, blank=True)
