from django.db import migrations, models


def make_private(apps, schema_editor):
    apps.get_model("knowledge", "KnowledgeBase").objects.update(private_statistics=True)


class Migration(migrations.Migration):
    dependencies = [
        ("knowledge", "0007_confirmed_successors"),
    ]

    operations = [
        migrations.AddField(
            model_name="knowledgebase",
            name="rerank",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="passage",
            name="keywords",
            field=models.JSONField(null=True),
        ),
        migrations.AlterField(
            model_name="knowledgebase",
            name="private_statistics",
            field=models.BooleanField(default=True),
        ),
        migrations.RunPython(make_private, migrations.RunPython.noop),
    ]
