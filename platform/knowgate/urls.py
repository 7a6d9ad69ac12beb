from django.urls import path

from knowgate import health
from knowgate.api.root import api

urlpatterns = [
    path("healthz", health.healthz),
    path("readyz", health.readyz),
    path("api/v1/", api.urls),
]
