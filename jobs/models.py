from django.db import models
from django.utils import timezone


class Job(models.Model):
    """Work that must happen. The row is deleted when it has."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        FAILED = "failed"

    kind = models.CharField(max_length=64)
    # Ids only: jobs are no place for users' text.
    payload = models.JSONField(default=dict)
    # Jobs in one lane run one at a time, and a lane holds one waiting job that is due.
    lane = models.CharField(max_length=128, blank=True, db_index=True)
    priority = models.SmallIntegerField(default=0)
    state = models.CharField(max_length=7, choices=State.choices, default=State.QUEUED)
    run_at = models.DateTimeField(default=timezone.now)
    lease = models.UUIDField(null=True, db_index=True)
    leased_until = models.DateTimeField(null=True)
    attempts = models.PositiveIntegerField(default=0)
    error = models.CharField(max_length=200, blank=True)

    class Meta:
        indexes = [models.Index(fields=["state", "-priority", "id"], name="job_queue_order")]
        constraints = [
            models.UniqueConstraint(
                fields=["lane"],
                condition=models.Q(state="running") & ~models.Q(lane=""),
                name="one_job_per_lane",
            )
        ]
