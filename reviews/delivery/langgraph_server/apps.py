from django.apps import AppConfig


class ServersConfig(AppConfig):
    name = "reviews.delivery.langgraph_server"
    label = "servers"  # Its tables and migrations are stored under this name.

    def ready(self) -> None:
        from feedback.records.erasure import hooks
        from feedback.work import dispatcher
        from reviews.delivery.langgraph_server import actions, wakeups

        actions.register_entries()
        dispatcher.add_kind(wakeups.SCANS)
        dispatcher.add_kind(wakeups.RESUMES)
        dispatcher.add_sweep(wakeups.sweep)
        hooks.add_eraser(actions.forget_listing)
