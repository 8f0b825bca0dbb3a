"""The registry of live lease managers, from which the list of workers is derived."""

from sqlalchemy import delete, func, insert, select, update

import learnfit
from learnfit_schemas.documents import Worker
from learnfit_workers.store.database import NOW, Store
from learnfit_workers.store.schema import batches, lease_managers

IS_ALIVE = lease_managers.c.expires_at > NOW


def record_heartbeat(
    store: Store, manager_id: str, worker_name: str, slot_count: int, lease_seconds: float
) -> None:
    """Register the lease manager `manager_id` as alive for the next `lease_seconds`."""
    expires_at = NOW + lease_seconds
    renewal = update(lease_managers).where(lease_managers.c.id == manager_id).values(expires_at=expires_at)
    with store.begin_transaction() as connection:
        if connection.execute(renewal).rowcount == 0:
            registration = insert(lease_managers).values(
                id=manager_id,
                worker_name=worker_name,
                version=learnfit.__version__,
                slot_count=slot_count,
                expires_at=expires_at,
            )
            connection.execute(registration)


def delete_manager(store: Store, manager_id: str) -> None:
    with store.begin_transaction() as connection:
        connection.execute(delete(lease_managers).where(lease_managers.c.id == manager_id))


def delete_expired_managers(store: Store) -> None:
    with store.begin_transaction() as connection:
        connection.execute(delete(lease_managers).where(~IS_ALIVE))


def list_workers(store: Store) -> list[Worker]:
    """Return the live workers by name, each with the slots and leases of all its lease managers."""
    lease_count = (
        select(func.count()).where(batches.c.lease_manager_id == lease_managers.c.id).scalar_subquery()
    )
    managers = select(lease_managers, lease_count.label("lease_count")).where(IS_ALIVE).subquery().c
    query = (
        select(
            managers.worker_name,
            managers.version,
            func.sum(managers.slot_count),
            func.sum(managers.lease_count),
        )
        .group_by(managers.worker_name, managers.version)
        .order_by(managers.worker_name)
    )
    return [
        Worker(name=name, version=version, slots=slot_count, busy=busy_count)
        for name, version, slot_count, busy_count in store.fetch_rows(query)
    ]
