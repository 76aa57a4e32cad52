from django.apps import AppConfig


class SearchConfig(AppConfig):
    name = "feedback.search"

    def ready(self) -> None:
        from feedback.log import registry
        from feedback.search import index

        registry.add_rewrite_follower(index.follow_rewrite)
        registry.add_rebuilder(index.rebuild)
        registry.add_check(index.faults)
