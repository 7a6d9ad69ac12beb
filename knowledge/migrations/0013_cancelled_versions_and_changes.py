from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("knowledge", "0012_resumable_syncs"),
    ]

    operations = [
        migrations.AddField(
            model_name="sourcefile",
            name="change",
            field=models.CharField(blank=True, default="", max_length=16),
        ),
        migrations.AddField(
            model_name="sourcefile",
            name="changed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="version",
            name="cancelled",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="version",
            name="unarchives",
            field=models.BooleanField(default=False),
        ),
    ]
