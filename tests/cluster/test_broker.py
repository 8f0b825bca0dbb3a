import ssl

import pytest
from redis.connection import SSLConnection

from learnfit_workers.broker import create_celery_app
from learnfit_workers.settings import Settings


@pytest.mark.parametrize("query", ["", "?ssl_ca_certs=lab.pem"])
def test_tls_broker_certificate_and_hostname_are_verified(query):
    settings = Settings(broker_url=f"rediss://localhost/0{query}", database_url="postgresql://localhost/x")
    # No connection is opened. These are the options that kombu would pass to the Redis client.
    connection = SSLConnection(**create_celery_app(settings).connection_for_write().ssl)
    assert (connection.cert_reqs, connection.check_hostname) == (ssl.CERT_REQUIRED, True)
