import django.db.models.deletion
import django.utils.timezone
import memory.models
import uuid
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("knowledge", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Thread",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("agent_id", models.UUIDField(null=True)),
                ("title", models.CharField(blank=True, max_length=254)),
                ("title_is_final", models.BooleanField(default=False)),
                ("verbatim", models.BooleanField(default=False)),
                ("remember", models.BooleanField(default=False)),
                ("message_count", models.IntegerField(default=0)),
                ("epoch", models.IntegerField(default=0)),
                ("embedded_count", models.IntegerField(default=0)),
                ("extracted_count", models.IntegerField(default=0)),
                ("vector_space", models.CharField(blank=True, max_length=254)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="threads",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="knowledge.project",
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="accounts.tenant"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Memory",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("agent_id", models.UUIDField(null=True)),
                (
                    "type",
                    models.CharField(
                        choices=[("fact", "Fact"), ("preference", "Preference"), ("decision", "Decision")],
                        max_length=10,
                    ),
                ),
                (
                    "sensitivity",
                    models.SmallIntegerField(
                        choices=[(0, "public"), (1, "internal"), (2, "confidential"), (3, "restricted")]
                    ),
                ),
                ("extracted", models.BooleanField(default=False)),
                ("mentions", models.IntegerField(default=1)),
                ("occurred_at", models.DateTimeField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("superseded_by", models.UUIDField(null=True)),
                ("stamp", models.BigIntegerField(default=memory.models.new_stamp)),
                ("terms", models.BinaryField()),
                ("vector", models.BinaryField()),
                ("vector_space", models.CharField(max_length=254)),
                ("text", models.TextField()),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memories",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="knowledge.project",
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.tenant",
                    ),
                ),
                (
                    "thread",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="memories",
                        to="memory.thread",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Summary",
            fields=[
                (
                    "thread",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="summary",
                        serialize=False,
                        to="memory.thread",
                    ),
                ),
                ("end", models.IntegerField()),
                ("text", models.TextField()),
                ("method", models.CharField(max_length=10)),
                ("sources", models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name="SourceSpan",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("document", "Document"),
                            ("project", "Project"),
                            ("entry", "Entry"),
                            ("memory", "Memory"),
                        ],
                        max_length=8,
                    ),
                ),
                ("source_id", models.UUIDField(db_index=True)),
                ("start", models.IntegerField()),
                ("end", models.IntegerField(null=True)),
                ("answered", models.BooleanField(default=False)),
                ("erased", models.BooleanField(default=False)),
                (
                    "thread",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="spans", to="memory.thread"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("position", models.IntegerField()),
                ("client_id", models.CharField(blank=True, max_length=254)),
                ("role", models.CharField(max_length=9)),
                ("derived", models.BooleanField()),
                ("importance", models.FloatField()),
                ("tokens", models.IntegerField()),
                ("created_at", models.DateTimeField()),
                ("tool_call_id", models.CharField(blank=True, max_length=254)),
                ("name", models.CharField(blank=True, max_length=254)),
                ("terms", models.BinaryField()),
                ("vector", models.BinaryField(default=b"")),
                ("tool_calls", models.JSONField(default=list)),
                ("masked", models.JSONField(null=True)),
                ("content", models.TextField()),
                (
                    "thread",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="memory.thread",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="CitationNumber",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("n", models.IntegerField()),
                ("document_id", models.UUIDField()),
                ("passage", models.UUIDField()),
                ("passage_index", models.IntegerField()),
                (
                    "thread",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="citations",
                        to="memory.thread",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="MemorySource",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("document", "Document"),
                            ("project", "Project"),
                            ("entry", "Entry"),
                            ("memory", "Memory"),
                        ],
                        max_length=8,
                    ),
                ),
                ("source_id", models.UUIDField(db_index=True)),
                (
                    "memory",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sources",
                        to="memory.memory",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("memory", "source_id"), name="memory_source_unique")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(fields=["owner", "-updated_at"], name="thread_by_owner"),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(fields=["thread", "role", "position"], name="message_by_role"),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(fields=["thread", "client_id"], name="message_by_client_id"),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(fields=("thread", "position"), name="message_position_unique"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(fields=["owner", "project"], name="memory_by_owner"),
        ),
        migrations.AddConstraint(
            model_name="citationnumber",
            constraint=models.UniqueConstraint(fields=("thread", "n"), name="citation_number_unique"),
        ),
        migrations.AddConstraint(
            model_name="citationnumber",
            constraint=models.UniqueConstraint(fields=("thread", "passage"), name="citation_passage_unique"),
        ),
    ]
