from django.apps import AppConfig


class RoutingConfig(AppConfig):
    name = "feedback.routing"

    def ready(self) -> None:
        from django.conf import settings

        from feedback.access.actions.erasure import add_person_eraser
        from feedback.records.erasure import hooks
        from feedback.routing import dispatch, entries, erasure, handlers, router
        from feedback.routing.handlers import ROUTER_JOB
        from feedback.work import outbox

        entries.register()
        hooks.add_eraser(erasure.erase)
        add_person_eraser(erasure.erase_person)
        outbox.add_job_kind(ROUTER_JOB, router.run_router)
        dispatch.add_handler("resolve", handlers.RESOLVE)
        for name in settings.HANDLERS:
            dispatch.add_lane(name)
