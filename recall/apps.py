from django.apps import AppConfig
from django.db.models.signals import post_migrate


class RecallConfig(AppConfig):
    name = "recall"

    def ready(self) -> None:
        from recall.store.schema.sqlite import install_triggers

        post_migrate.connect(install_triggers, sender=self)
