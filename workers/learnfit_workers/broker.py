"""The Celery configuration, and publishing batch messages to Redis."""

import logging
import ssl

from celery import Celery
from kombu.exceptions import ChannelError

import learnfit
from learnfit_workers.messages import BatchMessage
from learnfit_workers.process import LOG_FORMAT
from learnfit_workers.settings import Settings

log = logging.getLogger(__name__)

TASK_NAME = "learnfit.batch"
# The Redis transport delivers the lower number first.
HIGH_PRIORITY = 0
NORMAL_PRIORITY = 1


def get_queue_name(version: str) -> str:
    return f"learnfit-{version}"


def create_celery_app(settings: Settings) -> Celery:
    url = settings.broker_url.get_secret_value() if settings.broker_url else ""
    app = Celery("learnfit")
    app.conf.update(
        broker_url=url,
        # Without these two, a CELERY_BROKER_URL that is set for another program would override `url`.
        broker_read_url=url,
        broker_write_url=url,
        # By default kombu does not verify the certificate.
        broker_use_ssl={"ssl_cert_reqs": ssl.CERT_REQUIRED} if url.startswith("rediss:") else False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        broker_transport_options={
            # Without these timeouts, a call to an unreachable broker blocks indefinitely.
            "socket_timeout": 5,
            "socket_connect_timeout": 2,
            "socket_keepalive": True,
            "health_check_interval": 10,
            "priority_steps": [HIGH_PRIORITY, NORMAL_PRIORITY],
        },
        accept_content=["json"],
        task_default_queue=get_queue_name(learnfit.__version__),
        task_ignore_result=True,
        task_publish_retry_policy={"max_retries": 1, "interval_start": 0},
        task_time_limit=settings.max_batch_seconds,
        # These three disable prefetching. A prefetched message would run before later high-priority ones.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_enable_prefetch_count_reduction=False,
        worker_proc_alive_timeout=60,
        worker_log_format=LOG_FORMAT,
    )
    return app


def publish_messages(app: Celery, messages: list[BatchMessage]) -> None:
    """Publish `messages` in order. After a failure the rest are dropped, and a sweep sends them again."""
    for message in messages:
        try:
            app.send_task(
                TASK_NAME,
                (message.job_id, message.stage, message.index, message.version),
                queue=get_queue_name(message.version),
                priority=HIGH_PRIORITY if message.high_priority else NORMAL_PRIORITY,
                ignore_result=True,
            )
        except Exception as error:
            log.warning("job=%s waits for the broker (%s)", message.job_id, error)
            return


def get_queue_length(app: Celery, version: str) -> int | None:
    """Return the number of messages queued for `version`, or None if the broker is unreachable."""
    with app.connection_for_write() as connection:
        try:
            connection.ensure_connection(max_retries=0)
            queue = connection.default_channel.queue_declare(get_queue_name(version), passive=True)
            return int(queue.message_count)
        except ChannelError:
            # Redis deletes a list when it becomes empty, so a missing queue is an empty one.
            return 0
        except Exception:
            return None
