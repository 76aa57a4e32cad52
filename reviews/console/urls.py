from django.urls import path

from reviews.console.views import demo, graphs, inbox, recovery, request

urlpatterns = [
    path("", inbox.inbox, name="inbox"),
    path("requests/<uuid:request_id>/", request.review, name="request"),
    path("requests/<uuid:request_id>/cancel/", recovery.cancel, name="cancel"),
    path("requests/<uuid:request_id>/retry/", recovery.retry, name="retry"),
    path("requests/<uuid:request_id>/dismiss/", recovery.dismiss, name="dismiss"),
    path("requests/<uuid:request_id>/ask-again/", recovery.ask_again, name="ask_again"),
    path("graphs/", graphs.graphs, name="graphs"),
    path("demo/more/", demo.start_more, name="demo_more"),
]
