from django.apps import AppConfig


class RoutingConfig(AppConfig):
    name = "feedback.routing"

    def ready(self) -> None:
        from django.conf import settings

        from feedback.log import registry
        from feedback.records.erasure import hooks
        from feedback.routing import (
            dispatching,
            entries,
            erasing,
            resolving,
            router,
        )
        from feedback.routing.handlers import ROUTER_JOB
        from feedback.work import outbox

        entries.register()
        hooks.add_eraser(erasing.erase)
        registry.add_person_eraser(erasing.erase_person)
        outbox.add_job_kind(ROUTER_JOB, router.route)
        dispatching.add_handler("resolve", resolving.OFFER)
        for name in settings.HANDLERS:
            dispatching.add_lane(name)
